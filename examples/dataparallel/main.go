// Command dataparallel is one worker of a GraphSAGE job whose steps take the first n − b
// gradients. Start a server, then one process per rank:
//
//	for rank in 0 1 2 3; do
//		dataparallel http://127.0.0.1:7070 --workers 4 --backup 1 --rank $rank &
//	done
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"example.com/hopfeed/examples/internal/parallel"
	"example.com/hopfeed/examples/internal/program"
)

type trainer struct {
	Server string        `arg:"" help:"The URL of a server, which holds the graph and the parameters."`
	Delay  time.Duration `help:"Make each of this worker's gradients take at least so long."`
	Save   string        `placeholder:"FILE" help:"Write the final model here."`
	parallel.Worker
}

func main() { program.Main("Run one worker of a data-parallel GraphSAGE job.", new(trainer)) }

func (t *trainer) Run(ctx context.Context) error {
	if info, err := os.Stat(t.Server); err == nil && info.IsDir() && t.Workers > 1 {
		return fmt.Errorf("%s is a folder, but workers meet at a server: run hopfeed serve and give its URL", t.Server)
	}
	src, err := program.Open(ctx, t.Server)
	if err != nil {
		return err
	}
	defer src.Close()

	steps, counted, used := 0, 0, map[int64]bool{}
	model, err := t.Train(ctx, src, parallel.Hooks{
		Ready: func() { fmt.Printf("worker %d: joined table %q\n", t.Rank, t.Table) },
		Pace:  func(int64) time.Duration { return t.Delay },
		Done: func(attempt parallel.Attempt) {
			if steps++; attempt.Counted {
				counted++
				for _, seed := range attempt.Seeds {
					used[seed] = true
				}
			}
		},
	})
	if err != nil {
		return err
	}
	fmt.Printf("worker %d: %d of %d gradients counted, from %d distinct training nodes\n", t.Rank, counted, steps, len(used))

	if t.Rank == 0 {
		accuracy, err := model.Accuracy(ctx, src, "test", t.Feature, t.Label)
		if err != nil {
			return err
		}
		fmt.Printf("test accuracy %.4f\n", accuracy)
	}
	if t.Save != "" {
		return model.Save(t.Save)
	}
	return nil
}
