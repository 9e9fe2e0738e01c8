package loader_test

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"example.com/hopfeed/internal/sample/disk"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/test/harness"
)

// inBubble runs a test on a fake clock, so that its times are exact whatever the machine's load.
func inBubble(t *testing.T, name string, o loader.Options, test func(*testing.T, *hooked, *loader.Loader)) {
	t.Run(name, func(t *testing.T) {
		dir := harness.Generate(t, smallGraph)
		synctest.Test(t, func(t *testing.T) {
			h := hook(t, open(t, dir), o)
			test(t, h, newLoader(t, h, o))
		})
	})
}

func with(change func(*loader.Options)) loader.Options {
	o := training()
	o.Workers = 2
	change(&o)
	return o
}

func onCPU(d time.Duration) func(running, int) error {
	return func(running, int) error { time.Sleep(d); return nil }
}

func onDisk(d time.Duration) func(running, int) error {
	return func(ctx running, batch int) error {
		ctx.usage.Add(disk.Usage{Rows: 100, Misses: 75, Bytes: 3e6, Waited: d})
		return onNetwork(d)(ctx, batch)
	}
}

func onNetwork(d time.Duration) func(running, int) error {
	return func(ctx running, _ int) error {
		return ctx.task.Away(func() error {
			select {
			case <-time.After(d):
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}
}

func TestAConsumerThatStopsHoldsTheLoaderAtItsBound(t *testing.T) {
	const mb = 1 << 20
	for name, c := range map[string]struct {
		prefetch int
		bytes    int64
		size     func(batch int) int64
		want     int64
	}{
		"by count":                 {5, 0, func(int) int64 { return mb }, 5},
		"by bytes":                 {20, 350 * mb, func(int) int64 { return 100 * mb }, 3},
		"each above the bound":     {20, mb, func(int) int64 { return 100 * mb }, 1},
		"automatic, large":         {0, 1 << 40, func(int) int64 { return 200 * mb }, 3},
		"automatic, small":         {0, 0, func(int) int64 { return mb }, 16},
		"larger than those before": {20, 350 * mb, func(batch int) int64 { return int64(min(batch, 1)) * 100 * mb }, 3},
	} {
		o := with(func(o *loader.Options) { o.Prefetch, o.PrefetchBytes = c.prefetch, c.bytes })
		inBubble(t, name, o, func(t *testing.T, h *hooked, l *loader.Loader) {
			var attached atomic.Int64
			h.attachedBytes = c.size
			h.attach = func(running, int) error { attached.Add(1); return nil }
			e := l.Epoch(t.Context(), 0)
			for delivered := int64(1); delivered < 4; delivered++ {
				<-e.C // never released: only undelivered batches count
				synctest.Wait()
				if ahead := attached.Load() - delivered; ahead > c.want || delivered == 1 && ahead != c.want {
					t.Errorf("after %d batches, %d more have their rows; want %d", delivered, ahead, c.want)
				}
			}
			if rest := len(digests(t, e)); rest != l.Len()-3 {
				t.Errorf("%d batches follow, of %d", rest, l.Len())
			}
		})
	}
}

func TestAutomaticPrefetchDeepensOverTheNetwork(t *testing.T) {
	inBubble(t, "", with(func(*loader.Options) {}), func(t *testing.T, h *hooked, l *loader.Loader) {
		h.attachedBytes, h.attach = func(int) int64 { return 100 << 20 }, onNetwork(time.Second)
		if digests(t, l.Epoch(t.Context(), 0)); l.Stats().Prefetch != 5 {
			t.Errorf("2 workers prefetch %d large batches", l.Stats().Prefetch)
		}
	})
}

func TestUnorderedOvertakesASlowBatchAndResumesExactly(t *testing.T) {
	o := with(func(o *loader.Options) { o.Unordered = true })
	inBubble(t, "", o, func(t *testing.T, h *hooked, l *loader.Loader) {
		want := digests(t, l.Epoch(t.Context(), 0))
		h.attach = func(ctx running, batch int) error {
			if batch == 2 {
				return onNetwork(time.Hour)(ctx, batch)
			}
			return nil
		}
		var got []uint64
		e := l.Epoch(t.Context(), 0)
		for {
			batch := <-e.C
			if got = append(got, digest(batch)); len(got) >= 10 && batch.Next.Batch == 2 {
				got = append(got, digests(t, l.Resume(t.Context(), batch.Next))...)
				break
			}
		}
		if slices.Sort(want); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
			t.Errorf("got %d batches, want each of %d once", len(got), len(want))
		}
	})
}

func TestAnErrorComesAfterTheBatchesBeforeIt(t *testing.T) {
	inBubble(t, "", with(func(*loader.Options) {}), func(t *testing.T, h *hooked, l *loader.Loader) {
		h.attach = func(ctx running, batch int) error {
			if batch == 5 {
				return errors.New("broken disk")
			}
			return onNetwork(time.Second)(ctx, batch)
		}
		if delivered := failure(t, l.Epoch(t.Context(), 0), "batch 5: broken disk"); delivered != 5 {
			t.Errorf("%d batches came first", delivered)
		}
	})
}

func TestStatsNameTheLimit(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		change         func(*loader.Options)
		expand, attach func(running, int) error
		compute        time.Duration
		want           loader.Stage
		advice         string
	}{
		"slow model":                 {func(*loader.Options) {}, onCPU(5 * ms), onCPU(5 * ms), 20 * ms, loader.StageConsumer, "keeps up"},
		"slow sampling":              {func(*loader.Options) {}, onCPU(9 * ms), onCPU(ms), ms, loader.StageSampling, "core"},
		"slow features":              {func(*loader.Options) {}, onCPU(ms), onCPU(9 * ms), ms, loader.StageFeatures, "core"},
		"far servers":                {func(o *loader.Options) { o.Prefetch = 4 }, onCPU(ms), onNetwork(50 * ms), ms, loader.StageNetwork, "Prefetch above 4"},
		"far servers, deep prefetch": {func(o *loader.Options) { o.Prefetch = 30 }, onCPU(ms), onNetwork(50 * ms), 50 * ms, loader.StageConsumer, "keeps up"},
		"short epochs":               {func(o *loader.Options) { o.BatchSize = 100 }, onCPU(ms), onNetwork(50 * ms), 20 * ms, loader.StageStart, "first batch"},
		"short epochs, no trainer":   {func(o *loader.Options) { o.BatchSize = 100 }, onCPU(ms), onNetwork(50 * ms), ms / 100, loader.StageNetwork, "Prefetch"},
		"slow disk":                  {func(*loader.Options) {}, onCPU(ms), onDisk(90 * ms), ms, loader.StageDisk, "25% of the rows are in memory, and each batch reads 3.0 MB"},
		"few bytes":                  {func(o *loader.Options) { o.PrefetchBytes = 1 }, onCPU(ms), onCPU(ms), ms, loader.StagePrefetch, "Raise PrefetchBytes"},
		"shallow":                    {func(o *loader.Options) { o.Prefetch = 1 }, onCPU(ms), onCPU(ms), ms, loader.StagePrefetch, "Prefetch above 1"},
	} {
		inBubble(t, name, with(c.change), func(t *testing.T, h *hooked, l *loader.Loader) {
			h.expand, h.attach = c.expand, c.attach
			var waited time.Duration
			e := l.Epoch(t.Context(), 0)
			for range l.Len() {
				began := time.Now()
				batch := <-e.C
				waited += time.Since(began)
				time.Sleep(c.compute)
				batch.Release()
			}
			s := l.Stats()
			if stage, advice := s.Limit(); stage != c.want || !strings.Contains(advice, c.advice) {
				t.Errorf("got %v", s)
			}
			if s.Waited != waited || s.Batches != int64(l.Len()) {
				t.Errorf("the consumer waited %v for %d batches, but the statistics say %v for %d", waited, l.Len(), s.Waited, s.Batches)
			}
		})
	}
}

func TestWaitingOnTheNetworkHoldsNoWorker(t *testing.T) {
	var timelines []loader.Timeline
	o := with(func(o *loader.Options) { o.Workers, o.Prefetch = 1, 100 })
	o.Trace = func(timeline loader.Timeline) {
		timeline.Network = slices.Clone(timeline.Network)
		timelines = append(timelines, timeline)
	}
	inBubble(t, "", o, func(t *testing.T, h *hooked, l *loader.Loader) {
		h.expand, h.attach = onCPU(time.Millisecond), onNetwork(time.Second)
		batches := time.Duration(len(digests(t, l.Epoch(t.Context(), 0))))
		s := l.Stats()
		if s.Elapsed != time.Second+batches*time.Millisecond || s.Sampling != batches*time.Millisecond || s.Network != batches*time.Second || s.Features != 0 {
			t.Errorf("got %v", s)
		}
		if last := timelines[batches-1]; last.Batch != l.Len()-1 || len(last.Network) != 1 || last.Network[0] != last.Features {
			t.Errorf("the last timeline is %+v", last)
		}
	})
}
