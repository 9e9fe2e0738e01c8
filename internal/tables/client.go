// Package tables is a source's client of tables. It knows which part owns each row, sends pushes in
// order and exactly once, and reads, lists, saves and restores whole tables. The rows themselves
// are in package store, in this process or behind a [Remote].
//
// The methods that source.Source has under the same names are documented there.
package tables

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rowcopy"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/table"
)

// firstPart holds the rows of synchronous tables. A table is created there first and dropped
// there last, so it settles whether a table exists and with which spec.
const firstPart = 0

// Remote reaches the tables of the parts that other processes own.
type Remote interface {
	Table(ctx context.Context, task *workers.Task, part int, call store.ScatteredCall, reply *store.Reply) error
	IsMutable(column string) bool
}

// Config is what a client is given by its source.
type Config struct {
	Options table.Options
	Owned   []int  // the parts whose tables this process owns, if they are at hand
	Remote  Remote // nil if there is no other process
	Live    bool   // the graph's later versions will come through At
	MaxRows int    // of one push
	Guard   Guard
}

// Guard runs a call while the graph stays mapped, and ends its context when the source closes.
type Guard func(context.Context, func(context.Context) error) error

// Client reads and changes the tables of one data set. It is safe for concurrent use. Read and
// With leave it to the caller to keep the graph mapped.
type Client struct {
	*clientState
	graph *graph.Graph
	guard Guard
	task  *workers.Task
}

// clientState is what a client has in common with its copies for tasks and versions.
type clientState struct {
	opened  *graph.Graph    // which the stores and the known tables read
	columns []*graph.Column // of that graph, and mutable here
	remote  Remote
	maxRows int

	stores  []*store.Store // by part; nil where another process owns it
	mutable sync.Map       // the full names of the columns known to be mutable
	known   sync.Map       // name → *Table
	pushes  pushes
}

// UpdatesDir is the folder that a live server adds to its state folder.
const UpdatesDir = "log"

// Open returns a client, with a store for each part that it owns.
func Open(g *graph.Graph, config Config) (*Client, error) {
	if state := config.Options.State; state != "" && !config.Live {
		if _, err := os.Stat(filepath.Join(state, UpdatesDir, "owner")); err == nil { // the bare import would pass for the graph
			return nil, fault.New(fault.Conflict, "%s holds the updates of a live graph; serve it with --live, or choose another --state", state)
		}
	}
	c := &Client{graph: g, guard: config.Guard}
	c.clientState = &clientState{opened: g, remote: config.Remote, maxRows: config.MaxRows, stores: make([]*store.Store, g.Parts())}
	for _, name := range config.Options.Mutable {
		found, err := g.NodeColumns(name)
		if err != nil {
			return nil, fault.Invalidf("--mutable: %w", err)
		}
		c.columns = append(c.columns, found...)
	}
	for _, column := range c.columns {
		if column.Encoding != nil {
			return nil, fault.Invalidf("--mutable: column %q is encoded as %s, so it cannot take pushes; import it without --encode", column, column.Encoding.Name)
		}
		c.mutable.Store(column.String(), true)
	}
	for part := range c.stores {
		if !g.HoldsRows(part) || !slices.Contains(config.Owned, part) {
			continue
		}
		options := config.Options
		if options.State != "" {
			options.State = filepath.Join(options.State, "part-"+strconv.Itoa(part))
		}
		described := c.describePart(part)
		described.Owner = fmt.Sprintf("part %d of %d of data set %s, cut as %s", part, g.Parts(), g.Lineage(), g.Assignment())
		var err error
		if c.stores[part], err = store.Open(options, *described); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	return c, nil
}

// For returns the client as a task uses it: calls to other servers carry the task's request id,
// and With and Read give up the task's worker while they wait for them.
func (c *Client) For(task *workers.Task) *Client {
	return &Client{c.clientState, c.graph, c.guard, task}
}

// At returns the client for a later version of its graph. The two share their tables and the order
// of their pushes.
func (c *Client) At(g *graph.Graph, guard Guard) *Client {
	return &Client{c.clientState, g, guard, c.task}
}

// describePart returns what a store needs of the client's version of the graph.
func (c *Client) describePart(part int) *store.Part {
	described := &store.Part{Columns: map[string]store.Base{}, Identify: c.identify}
	for _, column := range c.columns {
		described.Columns[column.String()] = baseOf(c.graph.NodeTypes[column.Nodes.Index].Column(column.Name), part)
	}
	return described
}

// IsMutable reports, without a request, whether a node column is known to take pushes.
func (c *Client) IsMutable(column *graph.Column) bool {
	name := column.String()
	_, mutable := c.mutable.Load(name)
	return mutable || c.remote != nil && c.remote.IsMutable(name)
}

func baseOf(column *graph.Column, part int) store.Base {
	rows, _ := column.PartAtRandom(part)
	size := column.RowBytes()
	return store.Base{
		Spec: table.Spec{DType: column.DType, Shape: column.Shape, NodeType: column.Nodes.Name},
		Row: func(key int64, into []byte) {
			if row, isNode := rowOfKey(column.Nodes, key); isNode {
				if owner, index := column.Nodes.Locate(row); owner == part {
					copy(into, rows[int(index)*size:])
					return
				}
			}
			clear(into)
		},
	}
}

// Close closes the stores. No call may be running.
func (c *Client) Close() (err error) {
	for _, own := range c.stores {
		if own != nil {
			err = errors.Join(err, own.Close())
		}
	}
	return err
}

// callPart sends a call to the owner of a part's tables, wherever that is.
func (c *Client) callPart(ctx context.Context, part int, call *store.Call, reply *store.Reply) error {
	return c.callPartWithRows(ctx, part, store.ScatteredCall{Call: call}, reply)
}

func (c *Client) callPartWithRows(ctx context.Context, part int, call store.ScatteredCall, reply *store.Reply) error {
	if c.stores[part] == nil && c.remote != nil {
		if version := c.graph.Version(); version != 0 {
			call.Call = new(*call.Call)
			call.Version = version
		}
		return c.remote.Table(ctx, c.task, part, call, reply)
	}
	if call.Places != nil {
		own := borrow(len(call.Places) * call.RowBytes)
		defer buffers.Put(own)
		rowcopy.Gather(*own, call.Data, call.Places, call.RowBytes)
		call.Data = *own
	}
	return c.Serve(ctx, part, call.Call, reply)
}

// Serve answers a call to the tables of a part that this process owns.
func (c *Client) Serve(ctx context.Context, part int, call *store.Call, reply *store.Reply) error {
	if part < 0 || part >= len(c.stores) || c.stores[part] == nil {
		return fault.New(fault.Forbidden, "the tables of part %d are not here: this process is read-only, or serves other parts", part)
	}
	if c.graph != c.opened {
		call = new(*call)
		call.Grown = &store.Growth{Part: c.describePart(part), Added: c.added}
	}
	return c.guard(ctx, func(ctx context.Context) error { return c.stores[part].Do(ctx, call, reply) })
}

// eachPart runs work for all of parts at once, to the end, and returns the first one's error.
func eachPart(parts []int, work func(part int) error) error {
	if len(parts) == 1 {
		return work(parts[0])
	}
	errs := make([]error, len(parts))
	var running sync.WaitGroup
	for i, part := range parts {
		running.Go(func() { errs[i] = work(part) })
	}
	running.Wait()
	return cmp.Or(errs...)
}

// AllParts lists the parts of a graph.
func AllParts(g *graph.Graph) []int {
	parts := make([]int, g.Parts())
	for part := range parts {
		parts[part] = part
	}
	return parts
}

// callAll sends a call to every part, the first part first, and returns the replies.
func (c *Client) callAll(ctx context.Context, call store.Call) ([]store.Reply, error) {
	replies := make([]store.Reply, c.graph.Parts())
	send := func(part int) error { return c.callPart(ctx, part, &call, &replies[part]) }
	if err := send(firstPart); err != nil {
		return nil, err
	}
	call.Origin, call.Follows = replies[firstPart].Origin, true
	return replies, eachPart(AllParts(c.graph)[1:], send)
}
