// Package cluster calls the servers of one data set, with deadlines, retries and replicas. It is
// how package client reaches its servers, and package server its peers.
package cluster

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/credentials"
	"example.com/hopfeed/internal/net/wire"
)

// Cluster is the servers of one data set, as a peer.Remote. It is safe for concurrent use.
type Cluster struct {
	options Options
	graph   *graph.Graph
	dataSet string // the value of wire.DataSetHeader; empty until it is known
	members []*member

	live    bool         // whether the servers take updates
	updated atomic.Int64 // the last version that they have acknowledged to this client

	ofServer bool // whether this is a server's view of its peers, which it keeps watch on

	life   context.Context
	end    context.CancelCauseFunc
	mu     sync.Mutex // orders the start of a probe against Close
	probes sync.WaitGroup
}

func newCluster(addresses []string, o Options) (*Cluster, error) {
	var err error
	if o.Token, o.TLS, err = credentials.OfClient(o.Token, o.TLS); err != nil {
		return nil, err
	}
	c := &Cluster{options: o}
	c.life, c.end = context.WithCancelCause(context.Background())
	for _, address := range addresses {
		if _, err := c.add(address); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// add returns the member at an address, which is new unless it was given before.
func (c *Cluster) add(address string) (*member, error) {
	m, err := newMember(c, strings.TrimSpace(address))
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(c.members, func(other *member) bool { return other.url == m.url }); i >= 0 {
		return c.members[i], nil
	}
	c.members = append(c.members, m)
	return m, nil
}

// Join returns the cluster of a server that has opened its parts of g. It does not wait for the
// peers, which may start in any order and may include the server itself; it checks on them every
// second until it is closed.
func Join(g *graph.Graph, peers []string, o Options) (*Cluster, error) {
	c, err := newCluster(peers, o)
	if err != nil {
		return nil, err
	}
	c.graph, c.dataSet, c.ofServer = g, wire.DataSet(g.Fingerprint(), g.Assignment()), true
	c.probes.Go(func() {
		for c.life.Err() == nil {
			for _, m := range c.members {
				m.check(watchInterval / 2)
			}
			Pause(c.life, watchInterval)
		}
	})
	return c, nil
}

// Graph returns the data set, with the parts that are at hand.
func (c *Cluster) Graph() *graph.Graph { return c.graph }

// Live reports whether the servers that a client or a gateway has met take updates.
func (c *Cluster) Live() bool { return c.live }

// Members returns what is known of each server.
func (c *Cluster) Members() []wire.Member {
	described := make([]wire.Member, len(c.members))
	for i, m := range c.members {
		state := m.snapshot()
		described[i] = state.Member
		described[i].Address, described[i].Healthy = m.url, state.Healthy && state.err == nil
		if state.err != nil {
			described[i].Error = state.err.Error()
		}
	}
	return described
}

// Reachable returns an error that names a part which is neither at hand nor with a server that
// answers, if there is one.
func (c *Cluster) Reachable() error {
	for _, m := range c.members {
		m.check(watchInterval / 10)
	}
	for part := range c.graph.Parts() {
		if call := (&Call{Part: part}); !c.graph.HoldsRows(part) && c.choose(call, nil) == nil {
			return c.unavailable(call, nil)
		}
	}
	return nil
}

// Close ends all calls and connections. It leaves the graph open.
func (c *Cluster) Close() error {
	c.mu.Lock()
	c.end(ErrClosed)
	c.mu.Unlock()
	for _, m := range c.members {
		m.http.CloseIdleConnections()
	}
	c.probes.Wait()
	return nil
}

// ErrClosed ends the calls of a closed cluster.
var ErrClosed = fault.New(fault.Unavailable, "the client is closed")

// Pause sleeps, or less if ctx ends.
func Pause(ctx context.Context, d time.Duration) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
}
