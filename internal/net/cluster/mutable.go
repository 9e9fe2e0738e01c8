package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/wire"
)

// IsMutable reports whether a server has said that it takes pushes to a column.
func (c *Cluster) IsMutable(column string) bool { return slices.Contains(c.mutable(), column) }

// mutable lists the columns that take pushes. Until a writable server of this data set has been
// heard, servers of another count too: during an upgrade, they say what the new ones will.
func (c *Cluster) mutable() (columns []string) {
	var there []string
	var writerHeard bool
	for _, m := range c.members {
		state := m.snapshot()
		columns, there = append(columns, state.Mutable...), append(there, state.mutableThere...)
		writerHeard = writerHeard || state.known && !state.ReadOnly
	}
	if writerHeard {
		return columns
	}
	return append(columns, there...)
}

// learnMutableThere asks a server that has another data set which of its columns take pushes.
func (m *member) learnMutableThere() {
	var reply wire.Cluster
	call := &Call{Method: "GET", Path: "/cluster?self", Reply: &reply, Timeout: probeTimeout, anyDataSet: true}
	if m.send(m.cluster.life, call, noPayload).receive().err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.state.mutableThere = reply.Self.Mutable
	}
}

// hearNewcomers probes the servers that have never answered, and waits a little for them. One may
// have started since the last probe, with a mutable column that this server knows nothing of.
func (c *Cluster) hearNewcomers() {
	waiting, cancel := context.WithTimeout(c.life, watchInterval/4)
	defer cancel()
	for _, m := range c.members {
		if !m.snapshot().known {
			select {
			case <-m.check(0):
			case <-waiting.Done():
			}
		}
	}
}

// CheckMutable returns an error if the server self might give wrong values of a mutable column, or
// none. pristine lists those of its own that no push or restore has changed.
func (c *Cluster) CheckMutable(self wire.Member, pristine []string) error {
	if c.ofServer && self.ReadOnly {
		c.hearNewcomers()
	}
	for _, m := range c.members {
		state := m.snapshot()
		if c.ofServer && (self.ReadOnly || len(pristine) > 0) && errors.Is(state.err, errUnheard) {
			return fault.New(fault.Unavailable, "%s has not said yet which columns are mutable", m.url)
		}
		for _, column := range pristine {
			if fault.CodeOf(state.err) == fault.Mismatch && slices.Contains(state.mutableThere, column) {
				return fault.New(fault.Unavailable, "column %q is mutable, and has none of the changes made to the import that %s still serves; "+
					"restore its checkpoint, or to start from the imported values, restart that server too", column, m.url)
			}
		}
	}
	columns := append(c.mutable(), self.Mutable...)
	for part := 0; len(columns) > 0 && part < c.graph.Parts(); part++ {
		call := &Call{Part: part, Writable: true}
		if (self.ReadOnly || !slices.Contains(self.Parts, part)) && c.choose(call, nil) == nil {
			return fmt.Errorf("column %q is mutable, and %w", columns[0], c.unavailable(call, nil))
		}
	}
	return nil
}
