package workers

import (
	"sync/atomic"
	"time"
)

// A thread that wakes on a busy core may wait for the system's next tick, some milliseconds, and a
// small request wakes several in turn. So while such requests come, long work offers its core often.
// Each offer forfeits a turn to other programs too, so there are none without such requests.

const hurryLasts = time.Second

var (
	started    = time.Now()
	hurryUntil atomic.Int64 // since started
)

// Hurry notes a small request that somebody waits for.
func Hurry() { hurryUntil.Store(int64(time.Since(started) + hurryLasts)) }

// GiveWay lets a thread that waits for this core run, if there has been a hurry lately. Long work
// calls it a few times in a millisecond.
func GiveWay() {
	if int64(time.Since(started)) < hurryUntil.Load() {
		yieldCore()
	}
}
