package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/net/peer"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
)

// This file has the calls of a client whose servers take updates. Its own graph is soon out of date,
// so it hands whole requests to a server, or else works on the outline of one version.

// VersionQuery returns the query of a route that takes a version, which may be nil.
func VersionQuery(version *int64) string {
	if version == nil {
		return ""
	}
	return fmt.Sprint("?version=", *version)
}

// Open sets and returns the graph of servers that have been met: of live ones, that of a version.
func (c *Cluster) Open(ctx context.Context, version *int64) (*graph.Graph, error) {
	if !c.live {
		err := c.openGraph(ctx)
		return c.graph, err
	}
	at, err := c.outline(ctx, version)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { c.end(context.Cause(ctx)) })() // which ends the fetches
	c.graph, err = graph.OpenAt(at)
	return c.graph, cmp.Or(context.Cause(ctx), err)
}

// outline locates a version, or with nil the latest.
func (c *Cluster) outline(ctx context.Context, version *int64) (format.Location, error) {
	at := format.Location{Outline: new(format.Manifest), At: c.outline}
	err := c.Do(ctx, &Call{Part: AnyPart, Method: "GET", Path: "/outline/" + format.ManifestName + VersionQuery(version), Reply: func(body io.Reader, _ int64) (err error) {
		at.Manifest, err = io.ReadAll(io.LimitReader(body, maxManifestBytes))
		return err
	}})
	if err != nil {
		return at, err
	}
	if err := json.Unmarshal(at.Manifest, at.Outline); err != nil || len(at.Outline.NodeTypes) == 0 {
		return at, fault.New(fault.Corrupt, "the servers' outline is no manifest")
	}
	at.Fetch = func(path string, _ int64, _ string) (data []byte, err error) {
		path = "/outline/" + path + VersionQuery(&at.Outline.Updates)
		err = c.Do(c.life, &Call{Part: AnyPart, Method: "GET", Path: path, Timeout: time.Hour, Reply: func(body io.Reader, size int64) error {
			if size < 0 {
				return fault.New(fault.Corrupt, "%s came without its length", path)
			}
			data = rawslice.Resize(data, int(size))
			_, err := io.ReadFull(body, data)
			return err
		}})
		return data, err
	}
	return at, nil
}

// Addresses lists each server once.
func (c *Cluster) Addresses() (addresses []string) {
	seen := map[string]bool{}
	for _, m := range c.members {
		if name := cmp.Or(m.snapshot().Instance, m.url); !seen[name] && !m.mayBeBalancer {
			seen[name], addresses = true, append(addresses, m.url)
		}
	}
	return addresses
}

// Types returns a version's types, columns and schema, at a cost that does not grow with the graph.
// It has no ids or splits to read.
func (c *Cluster) Types(ctx context.Context, version *int64) (*graph.Graph, error) {
	at, err := c.outline(ctx, version)
	if err != nil {
		return nil, err
	}
	fetch := at.Fetch
	at.Fetch = func(path string, size int64, checksum string) ([]byte, error) {
		if path == at.Outline.Schema.Path {
			return fetch(path, size, checksum)
		}
		return nil, nil
	}
	return graph.OpenAt(at)
}

// Pinned returns the servers as they were at a version.
func (c *Cluster) Pinned(version int64) peer.Remote { return pinned{c, version} }

type pinned struct {
	*Cluster
	version int64
}

func (p pinned) Pick(ctx context.Context, task *workers.Task, part int, asks []draw.Ask, answers []draw.Answer) error {
	return p.pick(ctx, task, &wire.Pick{Part: part, Asks: asks, Version: &p.version}, answers)
}

// Update has a server apply an update, which must have its client and seq.
func (c *Cluster) Update(ctx context.Context, update *graph.Update) (graph.Receipt, error) {
	var reply wire.Updated
	err := c.Do(ctx, &Call{Part: AnyPart, Writable: true, Path: "/update", Request: &wire.Update{Update: *update}, Reply: &reply})
	for last := c.updated.Load(); last < reply.Version && !c.updated.CompareAndSwap(last, reply.Version); {
		last = c.updated.Load()
	}
	return reply.Receipt(), err
}

// Sample has a server make a whole batch, with its rows.
func (c *Cluster) Sample(ctx context.Context, request *source.Request, batch *blocks.Batch) error {
	sample := &wire.Sample{Graph: c.graph, Request: *request, HasRNGSeed: true, Rows: true}
	return c.Do(ctx, &Call{Part: AnyPart, Path: "/sample", Request: sample, Reply: &wire.Batch{Batch: batch, Request: sample, Whole: true}})
}

// Walk has a server take walks.
func (c *Cluster) Walk(ctx context.Context, walk *sampler.Walk) (*sampler.Walks, error) {
	var reply wire.Walks
	if err := c.Do(ctx, &Call{Part: AnyPart, Path: "/walk", Request: wire.WalkOf(walk), Reply: &reply}); err != nil {
		return nil, err
	}
	return &sampler.Walks{Indptr: reply.Indptr, Nodes: reply.Nodes, Types: *cmp.Or(reply.Types, new([]int32)), Version: reply.Version}, nil
}

// Pull has a server find and send rows of a column or a sharded table.
func (c *Cluster) Pull(ctx context.Context, pull *table.Pull) (blocks.Tensor, error) {
	rows := blocks.Tensor{Data: pull.Into.Data}
	request := &wire.Pull{Table: pull.Table, IDs: pull.IDs, Overlay: pull.Overlay, Version: pull.Version}
	err := c.Do(ctx, &Call{Part: AnyPart, Path: "/pull", Request: request, Reply: &rows})
	return rows, err
}

// Push has a server hand a push, which must have its client and seq, to the owners of its rows.
func (c *Cluster) Push(ctx context.Context, push *table.Push) (receipt table.Receipt, err error) {
	request := &wire.Push{Table: push.Table, Op: push.Op, IDs: &push.IDs, Data: wire.PushedRows{Tensor: push.Rows}, Client: push.Client, Seq: &push.Seq}
	err = c.Do(ctx, &Call{Part: AnyPart, Writable: true, Path: "/push", Request: request, Reply: &receipt})
	return receipt, err
}
