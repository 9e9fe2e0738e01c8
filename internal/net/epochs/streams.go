package epochs

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/semaphore"

	"example.com/hopfeed/internal/net/admission"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/internal/sample/disk"
	"example.com/hopfeed/source"
)

// Past either bound, a trainer's batches are not sampled ahead. They are then slower, and the same.
const (
	maxStreams     = 256
	maxStreamBytes = 256 << 20 // of their requests
)

// Streams samples ahead of the trainers whose rows come from a disk. A trainer is known by its
// requests, which differ only in the number of the batch.
type Streams struct {
	source *source.Source
	// The batches that are sampled ahead have memory of their own. In the queue of the requests, they
	// would wait behind the very ones that wait for the disk.
	memory      *semaphore.Weighted
	memoryBytes int64

	mu       sync.Mutex
	open     []*stream
	bytes    int64
	stopping sync.WaitGroup
}

type stream struct {
	*disk.Lookahead
	key   xxh3.Uint128
	epoch int
	bytes int64
}

// NewStreams returns streams whose batches take up to so much memory together.
func NewStreams(src *source.Source, memory int64) *Streams {
	return &Streams{source: src, memory: semaphore.NewWeighted(memory), memoryBytes: memory}
}

// Of returns the streams of another version of the source, which share the memory of s.
func (s *Streams) Of(src *source.Source) *Streams {
	return &Streams{source: src, memory: s.memory, memoryBytes: s.memoryBytes}
}

// Reach says that a batch of an epoch is being asked for. The request is compiled, has no picks, and
// has yet to take its seeds.
func (s *Streams) Reach(ctx context.Context, request *wire.Sample, seeds *Choice) {
	epoch, batch := request.Epoch.Number, *request.Epoch.Batch
	future := s.futureOf(ctx, request, seeds)
	if future == nil {
		return
	}
	key, bytes := keyOf(*request, seeds)
	s.mu.Lock()
	defer s.mu.Unlock()
	// A trainer that starts an epoch has left the one before, perhaps in its middle.
	s.stop(func(t *stream) bool {
		return time.Since(t.ReachedAt()) > disk.IdleLimit || t.key == key && t.epoch == epoch-1 && batch == 0
	})
	at := slices.IndexFunc(s.open, func(t *stream) bool { return t.key == key && t.epoch == epoch && t.Follows(batch) })
	if at < 0 {
		if len(s.open) == maxStreams || s.bytes+bytes > maxStreamBytes {
			return
		}
		ahead := disk.NewLookahead(context.WithoutCancel(ctx), future, seeds.Plan.Len())
		at, s.open, s.bytes = len(s.open), append(s.open, &stream{ahead, key, epoch, bytes}), s.bytes+bytes
	}
	s.open[at].Reach(batch)
}

func (s *Streams) futureOf(ctx context.Context, request *wire.Sample, seeds *Choice) disk.Future {
	bare, template := *request.Call().Request, request.Request
	bare.Features, bare.Labels, bare.EdgeFeatures = nil, nil, nil
	bytes := min(max(admission.Estimate(&bare, request.Seeds, seeds.Count), admission.SmallBytes), s.memoryBytes)
	template.Call().MaxEdges = int(bytes / admission.BytesPerEdge)
	future := s.source.Future(ctx, &template, seeds.Plan, request.Epoch.Number, s.source.Expand)
	if future == nil {
		return nil
	}
	return boundedFuture{future, s.memory, bytes}
}

// boundedFuture holds some memory while it announces a step.
type boundedFuture struct {
	disk.Future
	memory *semaphore.Weighted
	bytes  int64
}

func (f boundedFuture) Announce(ctx context.Context, turn disk.Turn) error {
	if err := f.memory.Acquire(ctx, f.bytes); err != nil {
		return err
	}
	defer f.memory.Release(f.bytes)
	return f.Future.Announce(ctx, turn)
}

// keyOf returns what the requests of a trainer's epochs have in common, and its size.
func keyOf(request wire.Sample, seeds *Choice) (key xxh3.Uint128, bytes int64) {
	epoch := *request.Epoch
	epoch.Number, epoch.Batch = 0, nil
	request.Epoch, request.Seeds = &epoch, seeds.asked
	w, hash := wire.NewWriter(wire.MessagePack), xxh3.New()
	defer w.Release()
	w.Value(&request)
	bytes, _ = w.WriteTo(hash) // a hash takes every byte
	return hash.Sum128(), bytes
}

// stop ends some streams in the background. It needs the mutex.
func (s *Streams) stop(which func(*stream) bool) {
	s.open = slices.DeleteFunc(s.open, func(t *stream) bool {
		ends := which(t)
		if ends {
			s.bytes -= t.bytes
			s.stopping.Go(t.Stop)
		}
		return ends
	})
}

// Close ends all streams, and waits for that. No Reach may be running.
func (s *Streams) Close() {
	s.mu.Lock()
	s.stop(func(*stream) bool { return true })
	s.mu.Unlock()
	s.stopping.Wait()
}
