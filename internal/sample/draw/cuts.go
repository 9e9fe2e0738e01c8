package draw

import (
	"sync/atomic"

	"example.com/hopfeed/internal/base/rawslice"
)

// cuts remembers where a version ends in each list that has later edges, plus one. That takes a search
// with many cache misses, and an epoch reads the same lists again and again.
type cuts struct {
	searched atomic.Int64
	lengths  atomic.Pointer[[]atomic.Uint32]
}

// after returns the lengths, once there have been enough searches to be worth their memory.
func (c *cuts) after(searches int64, lists int) []atomic.Uint32 {
	if c.lengths.Load() == nil && c.searched.Add(searches) > int64(lists/64) {
		lengths := make([]atomic.Uint32, lists)
		rawslice.PreferHugePages(rawslice.RecordBytes(lengths))
		c.lengths.CompareAndSwap(nil, &lengths)
	}
	if lengths := c.lengths.Load(); lengths != nil {
		return *lengths
	}
	return nil
}
