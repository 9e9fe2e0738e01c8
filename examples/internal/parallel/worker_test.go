package parallel_test

import (
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/hopfeed/examples/internal/parallel"
	"example.com/hopfeed/examples/internal/sage"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/source"
	"example.com/hopfeed/test/harness"
)

// Worker 0 takes the first three steps alone, and worker 1 the other five.
func TestDroppedBatchIsSkippedOrTriedAgain(t *testing.T) {
	const handOver = 3
	dir := harness.Generate(t, generate.Options{Nodes: 160, Train: 0.2})
	for retry, firstBatch := range map[bool]int{false: handOver, true: 0} {
		src, err := source.Open(dir, source.Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer src.Close()
		job := parallel.Job{
			Feature: "feat", Label: "label", Workers: 2, BatchSize: 4, Retry: retry,
			Settings: sage.Settings{Fanouts: []int{2}, LR: 0.01, Epochs: 2},
		}
		var counted [][]int64
		bothAtWork := make(chan struct{})
		group, ctx := errgroup.WithContext(t.Context())
		for rank := range job.Workers {
			worker := parallel.Worker{Job: job, Rank: rank, Backup: 1, Table: "params"}
			group.Go(func() error {
				_, err := worker.Train(ctx, src, parallel.Hooks{
					Ready: func() {},
					Pace: func(step int64) time.Duration {
						if rank == 1 && step == 0 {
							close(bothAtWork)
						}
						select {
						case <-bothAtWork:
						case <-ctx.Done():
						}
						if (rank == 0) == (step < handOver) {
							return 0
						}
						return time.Hour
					},
					Done: func(attempt parallel.Attempt) {
						if rank == 1 && attempt.Counted {
							counted = append(counted, slices.Clone(attempt.Seeds))
						}
					},
				})
				return err
			})
		}
		if err := group.Wait(); err != nil {
			t.Fatal(err)
		}
		own := seedsOfEachBatch(t, src, job)
		if want := own[firstBatch:][:len(own)-handOver]; !slices.EqualFunc(counted, want, slices.Equal) {
			t.Errorf("retry %v: the batches that counted are %v, want %v", retry, counted, want)
		}
	}
}

func seedsOfEachBatch(t *testing.T, src *source.Source, job parallel.Job) (seeds [][]int64) {
	l, err := loader.New(src, job.Batches(1))
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	for n := range job.Epochs {
		for batch, err := range l.Batches(t.Context(), n) {
			if err != nil {
				t.Fatal(err)
			}
			seeds = append(seeds, batch.InputIndex)
		}
	}
	return seeds
}
