package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/fault"
	"example.com/hopfeed/internal/memory"
	"example.com/hopfeed/table"
)

// firstPart holds the rows of synchronous tables. A table is created there first and dropped
// there last, so it settles whether a table exists and with which spec.
const firstPart = 0

// TableOptions are the settings of the tables and mutable columns that a source owns.
type TableOptions struct {
	table.Options
	// Mutable names the node columns that accept pushes. The data set's files never change.
	Mutable []string
	// Parts are those whose tables this source owns. Without a Remote, it owns all that are at hand.
	Parts []int
	// ReadOnly makes the source own none.
	ReadOnly bool
}

// TableRemote is a Remote that also reaches tables.
type TableRemote interface {
	// Table has the part's writable server run [Source.PartTable].
	Table(ctx context.Context, part int, call table.Share, reply *table.Reply) error
	// IsMutable reports, without a request, whether a server has said so of a column's full name.
	IsMutable(column string) bool
}

// tables is what a source knows and holds of tables.
type tables struct {
	stores  []*table.Store // by part; nil where another process owns it
	remote  TableRemote
	mutable sync.Map // the full names of the columns known to be mutable
	known   sync.Map // name → *tableRef
}

func (s *Source) openTables(o TableOptions) error {
	s.tables.stores = make([]*table.Store, s.graph.Parts())
	s.tables.remote, _ = s.options.Remote.(TableRemote)
	var columns []*graph.Column
	for _, name := range o.Mutable {
		found, err := s.graph.NodeColumns(name)
		if err != nil {
			return fault.Invalidf("--mutable: %w", err)
		}
		columns = append(columns, found...)
	}
	for _, column := range columns {
		s.tables.mutable.Store(column.String(), true)
	}
	for part := range s.tables.stores {
		if o.ReadOnly || !s.graph.HoldsRows(part) || s.options.Remote != nil && !slices.Contains(o.Parts, part) {
			continue
		}
		bases, options := map[string]table.Base{}, o.Options
		for _, column := range columns {
			bases[column.String()] = baseOf(column, part)
		}
		if options.State != "" {
			options.State = filepath.Join(options.State, "part-"+strconv.Itoa(part))
		}
		owner := fmt.Sprintf("part %d of %d of data set %s, cut as %s", part, s.graph.Parts(), s.graph.Fingerprint(), s.graph.Assignment())
		var err error
		if s.tables.stores[part], err = table.Open(options, owner, bases); err != nil {
			return errors.Join(err, s.tables.close())
		}
	}
	return nil
}

func (s *Source) isMutable(column *graph.Column) bool {
	name := column.String()
	_, mutable := s.tables.mutable.Load(name)
	return mutable || s.tables.remote != nil && s.tables.remote.IsMutable(name)
}

func baseOf(column *graph.Column, part int) table.Base {
	rows, size := column.Part(part), column.RowBytes()
	return table.Base{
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

func (t *tables) close() (err error) {
	for _, store := range t.stores {
		if store != nil {
			err = errors.Join(err, store.Close())
		}
	}
	return err
}

// PartTable answers a call to the tables of a part that this source owns, for a peer or a client.
// The caller bounds the size of a pull; one of no ids tells the size of a row.
func (s *Source) PartTable(ctx context.Context, part int, call *table.Call, reply *table.Reply) error {
	if part < 0 || part >= len(s.tables.stores) || s.tables.stores[part] == nil {
		return fault.New(fault.Forbidden, "the tables of part %d are not here: this process is read-only, or serves other parts", part)
	}
	store := s.tables.stores[part]
	_, err := run(ctx, s, func(ctx context.Context) (none struct{}, err error) { return none, store.Do(ctx, call, reply) })
	return err
}

// callPart sends a call to the owner of a part's tables, wherever that is.
func (s *Source) callPart(ctx context.Context, part int, call *table.Call, reply *table.Reply) error {
	return s.sendShare(ctx, part, table.Share{Call: call}, reply)
}

func (s *Source) sendShare(ctx context.Context, part int, call table.Share, reply *table.Reply) error {
	if s.tables.stores[part] == nil && s.tables.remote != nil {
		return s.tables.remote.Table(ctx, part, call, reply)
	}
	if call.Places != nil {
		own := borrow(len(call.Places) * call.RowBytes)
		defer buffers.Put(own)
		_ = memory.WriteRows(bytes.NewBuffer((*own)[:0]), call.Data, call.Places, call.RowBytes) // a buffer never fails
		call.Data = *own
	}
	return s.PartTable(ctx, part, call.Call, reply)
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

func (s *Source) allParts() []int {
	parts := make([]int, s.graph.Parts())
	for part := range parts {
		parts[part] = part
	}
	return parts
}

// callAll sends a call to every part, the first part first, and returns the replies.
func (s *Source) callAll(ctx context.Context, call table.Call) ([]table.Reply, error) {
	replies := make([]table.Reply, s.graph.Parts())
	send := func(part int) error { return s.callPart(ctx, part, &call, &replies[part]) }
	if err := send(firstPart); err != nil {
		return nil, err
	}
	return replies, eachPart(s.allParts()[1:], send)
}

// merged adds up the parts' descriptions of each table that the first part has.
func merged(replies []table.Reply) []table.Info {
	infos := append([]table.Info{}, replies[firstPart].Tables...)
	for _, reply := range replies[1:] {
		for _, share := range reply.Tables {
			if i, found := slices.BinarySearchFunc(infos, share.Name, func(t table.Info, name string) int { return cmp.Compare(t.Name, name) }); found {
				info := &infos[i]
				info.Stored, info.Bytes, info.Step = info.Stored+share.Stored, info.Bytes+share.Bytes, max(info.Step, share.Step)
				info.Durable = info.Durable && (share.Durable || info.Sync != nil)
			}
		}
	}
	return infos
}

func (s *Source) describe(ctx context.Context, call table.Call) (table.Info, error) {
	replies, err := s.callAll(ctx, call)
	if err != nil {
		return table.Info{}, err
	}
	if _, err := s.remember(call.Table, &replies[firstPart]); err != nil {
		return table.Info{}, err
	}
	return merged(replies)[0], nil
}

// CreateTable creates a table on every part. Doing so again with the same spec is harmless, and
// finishes a creation that failed part way.
func (s *Source) CreateTable(ctx context.Context, name string, spec table.Spec) (table.Info, error) {
	return run(ctx, s, func(ctx context.Context) (table.Info, error) {
		if _, err := s.graph.NodeColumns(name); err == nil {
			return table.Info{}, fault.New(fault.Conflict, "%q is a column of the data set; to push to it, serve it with --mutable", name)
		}
		if spec.NodeType != "" {
			if nodes, err := s.graph.NodeType(spec.NodeType); err != nil {
				return table.Info{}, err
			} else if spec.Rows != 0 && nodes.HasTextIDs() {
				return table.Info{}, fault.Invalidf("node type %q has text ids, so its table takes no rows", nodes)
			}
		}
		return s.describe(ctx, table.Call{Verb: table.VerbCreate, Table: name, Spec: &spec})
	})
}

// Table describes a table or a mutable column.
func (s *Source) Table(ctx context.Context, name string) (table.Info, error) {
	return onTable(ctx, s, name, func(ctx context.Context, t *tableRef) (table.Info, error) {
		return s.describe(ctx, table.Call{Verb: table.VerbList, Table: t.Name})
	})
}

// WithSpec calls use with a table's spec as this source last saw it, mostly without a request, for
// a caller that must know the dtype or the shape to prepare a call. If use finds the request invalid
// and the table has been replaced since, it is called again. It must not change the spec.
func (s *Source) WithSpec(ctx context.Context, name string, use func(*table.Spec) error) error {
	_, err := onTable(ctx, s, name, func(_ context.Context, t *tableRef) (none struct{}, err error) { return none, use(&t.Spec) })
	return err
}

// Tables describes every sharded and synchronous table and every mutable column, by name.
func (s *Source) Tables(ctx context.Context) ([]table.Info, error) {
	return run(ctx, s, func(ctx context.Context) ([]table.Info, error) {
		replies, err := s.callAll(ctx, table.Call{Verb: table.VerbList})
		if err != nil {
			return nil, err
		}
		return merged(replies), nil
	})
}

// DropTable removes a table with its rows, after this source's earlier pushes to it.
func (s *Source) DropTable(ctx context.Context, name string) error {
	_, err := run(ctx, s, func(ctx context.Context) (none struct{}, err error) {
		if err := s.pushes.last(s.fullName(name)).wait(ctx); err != nil {
			return none, err
		}
		t, err := s.fetchTable(ctx, name, firstPart)
		if err != nil {
			return none, err
		}
		defer s.tables.known.Delete(t.Name)
		drop := func(part int) error {
			err := s.callPart(ctx, part, &table.Call{Verb: table.VerbDrop, Table: t.Name}, new(table.Reply))
			if fault.CodeOf(err) == fault.NotFound { // an earlier try got there
				return nil
			}
			return err
		}
		if err := eachPart(s.allParts()[1:], drop); err != nil {
			return none, err
		}
		return none, drop(firstPart)
	})
	return err
}

// SetLearningRate changes a table's learning rate, after this source's earlier pushes to it.
func (s *Source) SetLearningRate(ctx context.Context, name string, lr float64) error {
	if !(lr >= 0 && lr <= math.MaxFloat32) {
		return fault.Invalidf("lr is %v; it must be 0 or more, and finite", lr)
	}
	_, err := onTable(ctx, s, name, func(ctx context.Context, t *tableRef) ([]table.Reply, error) {
		if err := s.pushes.last(t.Name).wait(ctx); err != nil {
			return nil, err
		}
		return s.callAll(ctx, table.Call{Verb: table.VerbRate, Table: t.Name, LR: lr})
	})
	return err
}

// OwnedIDs returns the ids of the nodes of a type that a part owns, in the order of import. The
// type may be empty if there is only one.
func (s *Source) OwnedIDs(nodeType string, part int) (blocks.IDs, error) {
	return run(context.Background(), s, func(context.Context) (ids blocks.IDs, err error) {
		nodes, err := s.graph.NodeType(nodeType)
		if err != nil {
			return ids, err
		}
		if part < 0 || part >= s.graph.Parts() {
			return ids, fault.Invalidf("unknown part %d: the data set has parts 0 to %d", part, s.graph.Parts()-1)
		}
		rows := make([]uint32, 0, nodes.PartSize(part))
		for row := range uint32(nodes.Count) {
			if owner, _ := nodes.Locate(row); owner == part {
				rows = append(rows, row)
			}
		}
		nodes.AppendIDs(&ids, rows)
		return ids, nil
	})
}
