package store

import (
	"slices"
	"time"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/table"
)

// gateMemory is how many past steps, and runs of steps per worker, a gate remembers.
const gateMemory = 1024

// gate collects the gradients of a synchronous table's open step.
type gate struct {
	Workers  []worker `json:"workers"`
	ClosedAt []int64  `json:"closed_at,omitempty"` // of the latest steps, in Unix nanoseconds
}

type worker struct {
	table.WorkerReport
	Next    int64      `json:"next"`              // the step after the last that it pushed for
	Counted [][2]int64 `json:"counted,omitempty"` // runs of steps that took its gradient, ends excluded
	Horizon int64      `json:"horizon,omitempty"` // verdicts before this step are forgotten

	pending *gradient // for the open step
}

// verdict judges a push during a step, and changes nothing.
func (g *gate) verdict(call *Call, step int64) (table.Receipt, error) {
	w, receipt := &g.Workers[call.Worker], table.Receipt{Step: step}
	switch {
	case call.Op == table.Leave:
		receipt.Accepted, receipt.Repeated = true, w.Left
	case call.Step > step:
		return receipt, fault.New(fault.Conflict, "step %d is in the future: table %q is at step %d", call.Step, call.Table, step)
	case call.Op != table.Gradient || call.Step >= w.Next:
		receipt.Accepted = call.Step == step
	case call.Step < w.Horizon:
		return receipt, fault.New(fault.Conflict, "table %q no longer knows whether worker %d counted in step %d; it is at step %d",
			call.Table, call.Worker, call.Step, step)
	default:
		receipt.Repeated = true
		receipt.Accepted = slices.ContainsFunc(w.Counted, func(run [2]int64) bool { return run[0] <= call.Step && call.Step < run[1] })
	}
	return receipt, nil
}

// admit takes a worker's first gradient for a step, or its leave. If that closes the open step,
// it returns the step's gradients in the order of the workers, whatever order they came in.
func (g *gate) admit(call *Call, step, now int64, backup int) []gradient {
	w := &g.Workers[call.Worker]
	switch w.Left = call.Op == table.Leave; {
	case w.Left:
	case call.Step < step:
		w.Next, w.Dropped, w.LateSteps = call.Step+1, w.Dropped+1, w.LateSteps+step-call.Step
		if len(g.ClosedAt) > 0 {
			closed := g.ClosedAt[max(0, int64(len(g.ClosedAt))-(step-call.Step))]
			w.LateSeconds += time.Duration(max(0, now-closed)).Seconds()
		}
	default:
		w.count(step)
		w.pending = keep(call)
	}
	var gradients []gradient
	for i := range g.Workers {
		if pending := g.Workers[i].pending; pending != nil {
			gradients = append(gradients, *pending)
		}
	}
	// Those who have left shrink the quorum, so the rest keep their backups to the last step.
	if len(gradients) == 0 || len(g.missing()) > backup {
		return nil
	}
	for i := range g.Workers {
		w := &g.Workers[i]
		if w.pending == nil && !w.Left {
			w.Missed++
		}
		w.pending = nil
	}
	g.ClosedAt = append(g.ClosedAt[max(0, len(g.ClosedAt)+1-gateMemory):], now)
	return gradients
}

func (w *worker) count(step int64) {
	w.Next, w.Accepted = step+1, w.Accepted+1
	if last := len(w.Counted) - 1; last >= 0 && w.Counted[last][1] == step {
		w.Counted[last][1]++
		return
	}
	if len(w.Counted) == gateMemory {
		w.Horizon, w.Counted = w.Counted[0][1], w.Counted[1:]
	}
	w.Counted = append(w.Counted, [2]int64{step, step + 1})
}

// missing lists the workers that have neither pushed for the open step nor left.
func (g *gate) missing() []int {
	var workers []int
	for i := range g.Workers {
		if w := &g.Workers[i]; w.pending == nil && !w.Left {
			workers = append(workers, i)
		}
	}
	return workers
}

func keep(call *Call) *gradient { return &gradient{slices.Clone(call.IDs), slices.Clone(call.Data)} }
