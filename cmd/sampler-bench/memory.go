package main

import (
	"runtime/metrics"
	"time"

	"example.com/hopfeed/internal/base/machine"
)

// watchMemory follows the memory that the process holds, mapped files aside. The function that it
// returns ends that and gives the peak.
func watchMemory() (stop func() int64) {
	peak := make(chan int64)
	go func() {
		ticker := time.NewTicker(20 * time.Millisecond)
		defer ticker.Stop()
		for most := int64(0); ; most = max(most, heldMemory()) {
			select {
			case <-ticker.C:
			case peak <- most:
				return
			}
		}
	}()
	return func() int64 { return max(<-peak, heldMemory()) }
}

func heldMemory() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return max(int64(samples[0].Value.Uint64()-samples[1].Value.Uint64()), machine.Held()) // hot rows lie outside the heap
}
