package loader

import (
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/sample/compiled"
	"example.com/hopfeed/internal/sample/disk"
	"example.com/hopfeed/internal/sample/plan"
	"example.com/hopfeed/source"
)

// job makes one batch. Delivered jobs are reused, with their buffers.
type job struct {
	epoch   *Epoch
	task    *workers.Task
	step    plan.Step
	request source.Request
	batch   *blocks.Batch
	room    chan struct{} // the window has made room for a parked job
	offered bool          // the batch has had to wait for the consumer

	timeline Timeline
	share    Stats // this batch's part of the totals
	usage    disk.Meter
	away     time.Duration // time without a worker in the current stage

	// The window guards these.
	charge, needs           int64
	sized, parked, finished bool
	err                     error
}

func (e *Epoch) launch() {
	l := e.loader
	var j *job
	if last := len(l.idleJobs) - 1; last >= 0 {
		j, l.idleJobs = l.idleJobs[last], l.idleJobs[:last]
	} else {
		j = &job{room: make(chan struct{}, 1)}
	}
	*j = job{epoch: e, step: j.step, room: j.room, timeline: Timeline{Epoch: e.from.Epoch, Network: j.timeline.Network[:0]}}
	j.task = &workers.Task{OnAway: j.wasAway}
	e.jobs.Add(1)
	l.workers.Go(e.ctx, j.task, j.run, func(err error) {
		l.window.finish(j, err)
		e.notify()
		e.jobs.Done()
	})
}

func (j *job) run() error {
	ctx, l, s := j.epoch.ctx, j.epoch.loader, j.epoch.schedule
	j.timeline.Batch = l.window.start(j)
	j.epoch.ahead.Reach(j.timeline.Batch)
	j.batch = l.batches.Get()

	j.begin(&j.timeline.Sampling)
	if err := s.Step(j.timeline.Epoch, j.timeline.Batch, &j.step); err != nil {
		return err
	}
	j.request = s.options.request(&j.step)
	*j.request.Call() = compiled.Call{Request: j.epoch.request, Task: j.task, Usage: &j.usage}
	if err := s.source.Expand(ctx, &j.request, j.batch); err != nil {
		return err
	}
	j.share.Sampling = j.end(&j.timeline.Sampling)

	fits := l.window.grow(j, j.batch.Bytes()+s.source.AttachedBytes(&j.request, j.batch))
	j.epoch.notify()
	if !fits {
		network := j.timeline.Network
		if err := j.task.Away(func() error { return await(ctx, j.room) }); err != nil {
			return err
		}
		j.timeline.Network = network // this wait was for memory
	}

	j.begin(&j.timeline.Features)
	earlierWaits := len(j.timeline.Network)
	if err := s.source.Attach(ctx, &j.request, j.batch); err != nil {
		return err
	}
	j.share.Features = j.end(&j.timeline.Features)
	j.countWaits(earlierWaits)
	j.batch.InputIndex = append(j.batch.InputIndex[:0], j.step.InputIndex...)
	j.share.Nodes, j.share.Edges, j.share.Bytes = int64(j.batch.NumNodes()), int64(j.batch.NumEdges()), j.batch.Bytes()
	return nil
}

// countWaits divides the batch's waits between the network and the disks. Those from ofRows on were
// for rows, and the timeline shows them as whichever took the larger share.
func (j *job) countWaits(ofRows int) {
	t, usage := &j.timeline, j.usage.Total()
	forRows := duration(t.Network[ofRows:])
	j.share.Disk = min(usage.Waited, forRows) // several servers wait side by side
	j.share.Network = duration(t.Network) - j.share.Disk
	j.share.DiskRows, j.share.DiskMisses, j.share.DiskBytes = usage.Rows, usage.Misses, usage.Bytes
	if 2*j.share.Disk > forRows {
		t.Network, t.Disk = t.Network[:ofRows], t.Network[ofRows:]
	}
}

func duration(spans []Span) (total time.Duration) {
	for _, span := range spans {
		total += span.End.Sub(span.Start)
	}
	return total
}

func (j *job) begin(stage *Span) { stage.Start, j.away = time.Now(), 0 }

// end returns how long the stage held a worker.
func (j *job) end(stage *Span) time.Duration {
	stage.End = time.Now()
	return stage.End.Sub(stage.Start) - j.away
}

func (j *job) wasAway(left, answered, resumed time.Time) {
	j.away += resumed.Sub(left)
	j.timeline.Network = append(j.timeline.Network, Span{left, answered})
}
