package loader_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/panjf2000/ants/v2"
	"github.com/zeebo/xxh3"
	"go.uber.org/goleak"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/internal/sample/disk"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/test/harness"
)

func TestMain(m *testing.M) {
	_ = ants.ReleaseTimeout(time.Minute) // the pool that importing ants starts
	goleak.VerifyTestMain(m)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t testing.TB, dir string) *source.Source {
	src := must(source.Open(dir, source.Options{}))
	t.Cleanup(func() { src.Close() })
	return src
}

// smallGraph has about 300 training seeds.
var smallGraph = generate.Options{Nodes: 1000, Degree: 6, Features: 4, Train: 0.3, Weights: true, Times: true, Links: true}

func small(t testing.TB) *source.Source { return open(t, harness.Generate(t, smallGraph)) }

func training() loader.Options {
	return loader.Options{
		Seeds: sampler.Split("train"), Layers: []sampler.Layer{sampler.Fixed(3), sampler.Fixed(2)},
		BatchSize: 10, Shuffle: true, Features: []string{"feat"}, Labels: []string{"label"},
	}
}

func newLoader(t testing.TB, src loader.Source, o loader.Options) *loader.Loader {
	t.Helper()
	l, err := loader.New(src, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := l.Close(); err != nil {
			t.Error(err)
		}
	})
	return l
}

func digest(b *blocks.Batch) uint64 {
	return xxh3.HashString(fmt.Sprint(b.RNGSeed, b.NodeSets, b.Blocks, b.Subgraph, b.Pairs, b.InputIndex))
}

func digests(t testing.TB, e *loader.Epoch) (all []uint64) {
	t.Helper()
	for batch := range e.C {
		all = append(all, digest(batch))
		batch.Release()
	}
	if err := e.Err(); err != nil {
		t.Fatal(err)
	}
	return all
}

// failure drains an epoch that must end in an error with all the given words.
func failure(t *testing.T, e *loader.Epoch, words ...string) (delivered int) {
	t.Helper()
	for range e.C {
		delivered++
	}
	for _, word := range words {
		if err := e.Err(); err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("the error is %v, and should contain %q", err, word)
		}
	}
	return delivered
}

// running is the context and the task of a batch.
type running struct {
	context.Context
	task  *workers.Task
	usage *disk.Meter
}

// hooked calls a function before a stage of each batch, which it knows by its number in epoch 0.
type hooked struct {
	*source.Source
	numbers        map[uint64]int // by rng seed
	expand, attach func(ctx running, batch int) error
	attachedBytes  func(batch int) int64
}

func hook(t *testing.T, src *source.Source, o loader.Options) *hooked {
	h := &hooked{Source: src, numbers: map[uint64]int{}}
	o.Unordered, o.Trace = false, nil
	for batch := range newLoader(t, src, o).Epoch(t.Context(), 0).C {
		h.numbers[batch.RNGSeed] = len(h.numbers)
	}
	h.expand = func(running, int) error { return nil }
	h.attach = h.expand
	return h
}

func (h *hooked) Expand(ctx context.Context, r *source.Request, b *blocks.Batch) error {
	if err := h.expand(running{ctx, r.Call().Task, r.Call().Usage}, h.numbers[r.RNGSeed]); err != nil {
		return err
	}
	return h.Source.Expand(ctx, r, b)
}

func (h *hooked) AttachedBytes(r *source.Request, b *blocks.Batch) int64 {
	if h.attachedBytes != nil {
		return h.attachedBytes(h.numbers[r.RNGSeed])
	}
	return h.Source.AttachedBytes(r, b)
}

func (h *hooked) Attach(ctx context.Context, r *source.Request, b *blocks.Batch) error {
	if err := h.attach(running{ctx, r.Call().Task, r.Call().Usage}, h.numbers[r.RNGSeed]); err != nil {
		return err
	}
	return h.Source.Attach(ctx, r, b)
}
