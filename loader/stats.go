package loader

import (
	"fmt"
	"sync"
	"time"

	"example.com/hopfeed/internal/base/bytesize"
	"example.com/hopfeed/internal/base/workers"
)

// Stats totals the batches that a loader has delivered.
type Stats struct {
	Batches, Nodes, Edges, Bytes int64

	// Elapsed runs from the start of each epoch to its latest delivery.
	Elapsed time.Duration
	// Waited is the part of it in which the consumer had no batch. An iterator knows when a wait
	// begins; on the channel it is taken to begin at the latest Release, or else delivery.
	Waited time.Duration
	// Starting is the part of Waited that went on the first batch of each epoch.
	Starting time.Duration

	// Sampling and Features are the time for which the batches held a worker, and Network that
	// for which they waited on servers. Batches overlap, so each can exceed Elapsed.
	Sampling, Features, Network time.Duration
	// Disk is the time for which they waited on a disk, here or on a server; Network leaves it out.
	// DiskRows were asked of columns that exceed their memory, DiskMisses of those were not in it,
	// and DiskBytes were read for them.
	Disk                            time.Duration
	DiskRows, DiskMisses, DiskBytes int64
	// HeldBack counts the deliveries before which PrefetchBytes kept a batch from going ahead.
	HeldBack int64

	// The settings in force, with the automatic ones worked out.
	Workers, Prefetch int
	PrefetchBytes     int64
}

// Timeline says when a batch went through each stage.
type Timeline struct {
	Epoch, Batch       int
	Sampling, Features Span
	Network, Disk      []Span // the waits within those two; valid only during the call
	Delivered          time.Time
}

// Span is a stretch of time.
type Span struct{ Start, End time.Time }

// Stats returns the totals over all epochs so far.
func (l *Loader) Stats() Stats {
	l.meter.mu.Lock()
	s := l.meter.totals
	l.meter.mu.Unlock()
	s.Workers, s.Prefetch, s.PrefetchBytes = l.workers.Size(), l.window.depth(), l.options.PrefetchBytes
	return s
}

// Since returns what has been added after an earlier reading, such as one epoch's share.
func (s Stats) Since(earlier Stats) Stats {
	s.add(earlier, -1)
	return s
}

func (s *Stats) add(other Stats, sign int64) {
	s.Batches += sign * other.Batches
	s.Nodes += sign * other.Nodes
	s.Edges += sign * other.Edges
	s.Bytes += sign * other.Bytes
	s.DiskRows += sign * other.DiskRows
	s.DiskMisses += sign * other.DiskMisses
	s.DiskBytes += sign * other.DiskBytes
	s.Disk += time.Duration(sign) * other.Disk
	s.HeldBack += sign * other.HeldBack
	s.Elapsed += time.Duration(sign) * other.Elapsed
	s.Waited += time.Duration(sign) * other.Waited
	s.Starting += time.Duration(sign) * other.Starting
	s.Sampling += time.Duration(sign) * other.Sampling
	s.Features += time.Duration(sign) * other.Features
	s.Network += time.Duration(sign) * other.Network
}

// WaitShare returns the share of its time, from 0 to 1, for which the consumer waited.
func (s Stats) WaitShare() float64 { return float64(s.Waited) / float64(max(1, s.Elapsed)) }

// Stage is a part of the way from the data set to the trainer.
type Stage string

// The stages that can limit throughput.
const (
	StageConsumer Stage = "consumer" // the trainer itself, as it should be
	StageStart    Stage = "start"    // the epochs are too short for the workers to get ahead
	StageSampling Stage = "sampling"
	StageFeatures Stage = "features"
	StageNetwork  Stage = "network"
	StageDisk     Stage = "disk"     // the columns exceed their memory
	StagePrefetch Stage = "prefetch" // the workers idle because they may not run further ahead
)

// Limit returns the stage that limits throughput, and a sentence on which setting to change.
func (s Stats) Limit() (stage Stage, advice string) {
	working := s.Sampling + s.Features
	busy := float64(working) / float64(max(1, s.Elapsed)) / float64(max(1, s.Workers))
	switch {
	case s.WaitShare() < 0.05:
		return StageConsumer, "The loader keeps up, so no setting of it would help."
	case s.Disk > working && s.Disk > s.Network:
		return StageDisk, fmt.Sprintf("Only %.0f%% of the rows are in memory, and each batch reads %v from disk. Store the features "+
			"as int8 (hopfeed encode), raise FeatureMemory where they are read, or spread them over more hosts.",
			100*float64(s.DiskRows-s.DiskMisses)/float64(max(1, s.DiskRows)), bytesize.Size(s.DiskBytes/max(1, s.Batches)))
	case 2*s.Starting > s.Waited && s.WaitShare() < 0.9: // an earlier start needs compute to overlap with
		return StageStart, "Most of the wait is for each epoch's first batch, which no setting shortens; start an epoch before its batches are needed."
	case busy > 0.75:
		return s.workerLimit()
	case 2*s.HeldBack > s.Batches:
		return StagePrefetch, fmt.Sprintf("Raise PrefetchBytes: %v holds too few batches of %v to keep the workers busy.",
			bytesize.Size(s.PrefetchBytes), bytesize.Size(s.Bytes/s.Batches))
	case s.Network > working/2:
		return StageNetwork, fmt.Sprintf("Raise Prefetch above %d to overlap more waits. If that changes nothing, "+
			"the servers or the link are at their limit: set CacheBytes or Half, or add replicas.", s.Prefetch)
	default:
		return StagePrefetch, fmt.Sprintf("The workers idle %.0f%% of the time: raise Prefetch above %d, or set Unordered.", 100*(1-busy), s.Prefetch)
	}
}

func (s Stats) workerLimit() (Stage, string) {
	stage, lessWork := StageSampling, "lower the fan-outs or use the subgraph layout"
	if s.Features > s.Sampling {
		stage, lessWork = StageFeatures, "reach fewer nodes with the labor sampler, or store the features as int8"
	}
	if cores := workers.Cores(); s.Workers < cores {
		return stage, fmt.Sprintf("Raise Workers from %d: there are %d cores.", s.Workers, cores)
	}
	return stage, "Every core is busy: add cores, or " + lessWork + "."
}

// String sums the statistics up in a line for a log.
func (s Stats) String() string {
	stage, advice := s.Limit()
	each := func(total time.Duration) time.Duration {
		return (total / time.Duration(max(1, s.Batches))).Round(time.Microsecond)
	}
	onDisk := ""
	if s.DiskRows > 0 {
		onDisk = fmt.Sprint(", disk ", each(s.Disk))
	}
	return fmt.Sprintf("%d batches in %v, waited %.1f%%; per batch: sampling %v, features %v, network %v%s; limit: %s. %s",
		s.Batches, s.Elapsed.Round(time.Millisecond), 100*s.WaitShare(), each(s.Sampling), each(s.Features), each(s.Network), onDisk, stage, advice)
}

// meter keeps the totals.
type meter struct {
	mu        sync.Mutex
	totals    Stats
	first     bool      // no batch of the epoch has been delivered
	counted   time.Time // how far Elapsed reaches
	busyUntil time.Time // the last sign that the consumer was at work
}

func (m *meter) start() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.counted = time.Now()
	m.busyUntil, m.first = m.counted, true
}

func (m *meter) consumerIsBusy() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.busyUntil = time.Now()
}

func (m *meter) lastBusy() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.busyUntil
}

// delivered counts a batch. It was awaited if the consumer was already receiving when it came.
func (m *meter) delivered(j *job, busyUntil time.Time, awaited, heldBack bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	j.timeline.Delivered, j.share.Batches, j.share.Elapsed = now, 1, now.Sub(m.counted)
	if awaited {
		j.share.Waited = min(now.Sub(busyUntil), j.share.Elapsed)
	}
	if m.first {
		j.share.Starting = j.share.Waited
	}
	if heldBack {
		j.share.HeldBack = 1
	}
	m.totals.add(j.share, 1)
	m.counted, m.busyUntil, m.first = now, now, false
}
