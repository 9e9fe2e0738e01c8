package cluster

import (
	"context"
	"sync"
	"time"

	"example.com/hopfeed/internal/base/fault"
)

const (
	// A call that a replica could take has its server probed once it has waited this long: soon if
	// the call has a deadline, as all those of a server have.
	urgentProbeAfter, calmProbeAfter = 20 * time.Millisecond, 250 * time.Millisecond
	hedgeTick                        = 10 * time.Millisecond
	// slowFor is how long a server is passed over after a replica has overtaken it.
	slowFor = time.Second
)

// race is one try of a call. It goes to a first server, and to a second as well if the first is late
// with a probe or has used half of the time to the deadline. A long call to a server that is alive
// is therefore not sent twice.
type race struct {
	call    *Call
	body    *payload
	first   *member
	started time.Time

	end, dropFirst context.CancelFunc
	reading        sync.Mutex // both replies would go to the same memory
}

// try sends a call to a server, and returns its outcome or the answer of a replica.
func (c *Cluster) try(ctx context.Context, first *member, call *Call, body *payload) outcome {
	r := &race{call: call, body: body, first: first, started: time.Now()}
	ctx, r.end = context.WithCancel(ctx)
	defer r.end()
	if call.Writable || len(c.members) == 1 {
		return r.run(ctx, first)
	}
	firstCtx, dropFirst := context.WithCancel(ctx)
	defer dropFirst()
	r.dropFirst = dropFirst
	waiting, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()

	delay := calmProbeAfter
	if _, urgent := ctx.Deadline(); urgent {
		delay = fractionOfDeadline(ctx, 8, urgentProbeAfter)
	}
	hedged := make(chan outcome, 1)
	hedge := time.AfterFunc(delay, func() { hedged <- r.hedge(ctx, waiting, delay) })
	result := r.run(firstCtx, first)
	if stopWaiting(); hedge.Stop() {
		return result
	}
	if second := <-hedged; !result.final() && second.final() {
		first.markSlow()
		return second
	}
	if !result.final() && firstCtx.Err() != nil { // dropped for a second that then failed
		result.down, result.again = false, true
	}
	return result
}

// hedge sends the call to a replica if that becomes due before waiting ends, and to another if that
// one is down.
func (r *race) hedge(ctx, waiting context.Context, probeEvery time.Duration) outcome {
	for second := r.awaitSecond(waiting, probeEvery); second != nil; second = r.awaitSecond(waiting, probeEvery) {
		var result outcome
		if err := fault.Guard(func() error { result = r.run(ctx, second); return nil }); err != nil {
			r.end()
			return outcome{err: err}
		}
		if !result.down && !result.again {
			return result
		}
		if result.down && ctx.Err() == nil {
			second.markDown(result.err)
		}
	}
	return outcome{again: true}
}

// awaitSecond returns a replica once the call should go there too, or nil if there is none or ctx ends.
func (r *race) awaitSecond(ctx context.Context, probeEvery time.Duration) *member {
	deadline, hasDeadline := ctx.Deadline()
	for ; ctx.Err() == nil; Pause(ctx, min(hedgeTick, probeEvery)) {
		second := r.first.cluster.choose(r.call, []*member{r.first})
		if second == nil {
			break
		}
		r.first.check(probeEvery)
		if !second.snapshot().late() && (r.first.snapshot().late() || hasDeadline && time.Until(deadline) < time.Since(r.started)) {
			return second
		}
	}
	return nil
}

// run sends the call to one server, and has that probed for as long as it keeps the call waiting.
// An answer ends the race.
func (r *race) run(ctx context.Context, m *member) outcome {
	m.calls.Add(1)
	defer m.calls.Add(-1)
	waiting, answered := context.WithCancel(ctx)
	defer answered()
	defer time.AfterFunc(watchInterval, func() {
		for ; waiting.Err() == nil; Pause(waiting, watchInterval) {
			m.check(watchInterval / 2)
		}
	}).Stop()

	x := m.send(ctx, r.call, r.body)
	if m != r.first && x.succeeded() && r.first.snapshot().late() {
		r.dropFirst() // it may have stopped in the middle of its reply
	}
	r.reading.Lock()
	defer r.reading.Unlock()
	result := x.receive()
	if result.final() {
		r.end()
	}
	return result
}

// fractionOfDeadline returns one of that many parts of the time that ctx has left, up to most.
func fractionOfDeadline(ctx context.Context, parts int, most time.Duration) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(most, max(time.Until(deadline)/time.Duration(parts), time.Millisecond))
	}
	return most
}
