package store

import (
	"cmp"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/keyed"
)

// clients remembers the last push of each client, which makes a retry harmless.
type clients struct {
	Last map[string]lastPush `json:"last,omitempty"`
	// Forgotten is a Bloom filter of those that Last had no room for. It never misses one, so a
	// retry of theirs is refused and not applied again.
	Forgotten []byte `json:"forgotten,omitempty"`
}

type lastPush struct {
	Seq     uint64 `json:"seq"`
	Version int64  `json:"version"` // the table's, at that push
}

// With these, a new client is taken for a forgotten one less than once in 10¹⁰ times, until a
// million have been forgotten.
const (
	filterBits   = 1 << 26
	filterProbes = 16
)

// repeats reports whether a push has been applied before.
func (c *clients) repeats(call *Call) (bool, error) {
	if last, known := c.Last[call.Client]; known || call.Client == "" {
		return known && call.Seq <= last.Seq, nil
	}
	forgotten := c.Forgotten != nil
	for bit := range filterBitsOf(call.Client) {
		forgotten = forgotten && c.Forgotten[bit/8]&(1<<(bit%8)) != 0
	}
	if forgotten {
		return false, fault.New(fault.Conflict, "table %q has forgotten client %q, and cannot tell whether it has seen seq %d; "+
			"take a new client id, or raise --max-table-clients", call.Table, call.Client, call.Seq)
	}
	return false, nil
}

func (c *clients) record(call *Call, version int64) {
	if call.Client == "" {
		return
	}
	if c.Last == nil {
		c.Last = map[string]lastPush{}
	}
	c.Last[call.Client] = lastPush{Seq: call.Seq, Version: version}
}

// trim forgets the longest silent quarter, once there are more than limit.
func (c *clients) trim(limit int) {
	if len(c.Last) <= limit {
		return
	}
	if c.Forgotten == nil {
		c.Forgotten = make([]byte, filterBits/8)
	}
	names := slices.SortedFunc(maps.Keys(c.Last), func(a, b string) int { return cmp.Compare(c.Last[a].Version, c.Last[b].Version) })
	for _, name := range names[:len(names)-(limit-limit/4)] {
		delete(c.Last, name)
		for bit := range filterBitsOf(name) {
			c.Forgotten[bit/8] |= 1 << (bit % 8)
		}
	}
}

func filterBitsOf(client string) func(func(uint64) bool) {
	return func(yield func(uint64) bool) {
		stream := keyed.Stream(xxh3.HashString(client))
		for range filterProbes {
			if !yield(stream.Below(filterBits)) {
				return
			}
		}
	}
}
