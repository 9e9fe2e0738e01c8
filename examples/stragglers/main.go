// Command stragglers measures what backup workers gain and cost on a data set: time per epoch,
// epochs to converge and final accuracy, for each b, kind of straggler and seed.
//
//	stragglers facebook --label page_type --out study
//
// Each run is a real job, with a process per worker and a server on loopback. Only the length of a
// gradient is made up, so that a small machine can stand for a cluster. The same command again
// goes on where it stopped.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/hopfeed/examples/internal/parallel"
	"example.com/hopfeed/examples/internal/program"
	"example.com/hopfeed/future"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/server"
	"example.com/hopfeed/source"
)

type study struct {
	Data        string   `arg:"" type:"existingdir" help:"A data set's folder, with splits train, valid and test."`
	Out         string   `default:"study" help:"The folder for the runs, the CSV files and the plots."`
	Backups     []int    `default:"0,1,2,4" help:"The values of b."`
	Stragglers  []string `default:"none,slow,heavy,dies" enum:"none,slow,heavy,dies" help:"none; slow: one worker always takes 10 times as long; heavy: all have heavy-tailed delays; dies: one is killed a third of the way through."`
	Seeds       int      `default:"3" help:"Runs of each case, with seeds from --seed up."`
	Parallel    int      `default:"1" help:"Runs at once. They mostly sleep; watch the overhead."`
	MaxOverhead float64  `default:"0.1" help:"A run with a larger share of time beyond the injected delays is flagged, and repeated by the next command."`
	design

	src    *source.Source // the folder, for scoring
	url    string         // of the server that the workers use
	tables *source.Source // that server
}

// design holds all that a run's result depends on, besides its case.
type design struct {
	Fingerprint string        `kong:"-"`
	Assignment  string        `kong:"-"`
	StepTime    time.Duration `default:"250ms" help:"How long a gradient takes on a healthy worker."`
	parallel.Job
}

// trial is one case of the sweep.
type trial struct {
	Straggler string
	Backup    int
	Seed      uint64
}

func (t trial) String() string { return fmt.Sprintf("%s-b%d-seed%d", t.Straggler, t.Backup, t.Seed) }

func main() {
	if orders := os.Getenv(ordersVariable); orders != "" {
		program.Main("Be one worker of a run.", &worker{orders: orders})
		return
	}
	program.Main("Measure what backup workers gain and cost.", new(study))
}

func (s *study) Run(ctx context.Context) (err error) {
	if s.src, err = source.Open(s.Data, source.Options{}); err != nil {
		return err
	}
	defer s.src.Close()
	epochSteps, err := s.check()
	if err != nil {
		return err
	}
	if err := s.claimFolder(); err != nil {
		return err
	}
	results, missing, err := s.load()
	if err != nil {
		return err
	}
	fmt.Printf("%d of %d runs to do, of %d epochs of %d steps\n", len(missing), len(results), s.Epochs, epochSteps)
	if err := s.complete(ctx, results, missing, epochSteps); err != nil {
		return fmt.Errorf("%w; finished runs are kept in %s", err, s.Out)
	}
	return s.report(results)
}

// check finds what would make every run fail, and returns the steps of an epoch.
func (s *study) check() (int, error) {
	if s.Workers < 1 || s.Seeds < 1 || s.Parallel < 1 || s.StepTime <= 0 || len(s.Backups) == 0 || len(s.Stragglers) == 0 {
		return 0, errors.New("--workers, --seeds, --parallel and --step-time must be above 0, and --backups and --stragglers not empty")
	}
	s.Backups = slices.Compact(slices.Sorted(slices.Values(s.Backups)))
	s.Stragglers = slices.DeleteFunc(slices.Clone(stragglerKinds), func(kind string) bool { return !slices.Contains(s.Stragglers, kind) })
	if s.Backups[0] < 0 || slices.Max(s.Backups) >= s.Workers {
		return 0, fmt.Errorf("--backups is %v; with %d workers each must be 0 to %d", s.Backups, s.Workers, s.Workers-1)
	}
	_, noModel := s.NewModel(s.src)
	_, noValid := s.src.Graph().Splits("valid")
	_, noTest := s.src.Graph().Splits("test")
	if err := errors.Join(noModel, noValid, noTest); err != nil {
		return 0, err
	}
	l, err := loader.New(s.src, s.Batches(0))
	if err != nil {
		return 0, err
	}
	return l.Len(), l.Close()
}

// complete does the runs of the results at the missing indexes.
func (s *study) complete(ctx context.Context, results []result, missing []int, epochSteps int) error {
	host, err := server.New(ctx, server.Config{Data: s.Data, Listen: "127.0.0.1:0", NoVerify: true, Log: io.Discard})
	if err != nil {
		return err
	}
	serving := future.Go(ctx, func(ctx context.Context) (any, error) { return nil, host.Serve(ctx) })
	defer func() { serving.Cancel(); <-serving.Done() }()
	s.url = host.URL()
	if s.tables, err = program.Open(ctx, s.url); err != nil {
		return err
	}
	defer s.tables.Close()

	var progress sync.Mutex
	began, done := time.Now(), 0
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(s.Parallel)
	for _, i := range missing {
		group.Go(func() error {
			r := &results[i]
			if err := s.run(ctx, r, epochSteps); err != nil {
				return fmt.Errorf("run %s: %w", r.trial, err)
			}
			progress.Lock()
			defer progress.Unlock()
			done++
			fmt.Printf("[%d/%d, %s] %s: %s\n", done, len(missing), time.Since(began).Round(time.Second), r.trial, r.outcome())
			return writeJSON(s.pathOf(r.trial), r)
		})
	}
	return group.Wait()
}

func (s *study) pathOf(t trial) string { return filepath.Join(s.Out, "runs", t.String()+".json") }
