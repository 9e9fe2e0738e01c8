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
	"example.com/hopfeed/internal/store"
	"example.com/hopfeed/table"
)

// firstPart holds the rows of synchronous tables. A table is created there first and dropped
// there last, so it settles whether a table exists and with which spec.
const firstPart = 0

// tables is what a source knows and holds of tables.
type tables struct {
	stores  []*store.Store // by part; nil where another process owns it
	mutable sync.Map       // the full names of the columns known to be mutable
	known   sync.Map       // name → *tableRef
}

func (s *Source) openTables(o table.Options) error {
	s.tables.stores = make([]*store.Store, s.graph.Parts())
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
		if !s.graph.HoldsRows(part) || !slices.Contains(s.role.TableParts, part) {
			continue
		}
		bases, options := map[string]store.Base{}, o
		for _, column := range columns {
			bases[column.String()] = baseOf(column, part)
		}
		if options.State != "" {
			options.State = filepath.Join(options.State, "part-"+strconv.Itoa(part))
		}
		owner := fmt.Sprintf("part %d of %d of data set %s, cut as %s", part, s.graph.Parts(), s.graph.Fingerprint(), s.graph.Assignment())
		var err error
		if s.tables.stores[part], err = store.Open(options, owner, bases); err != nil {
			return errors.Join(err, s.tables.close())
		}
	}
	return nil
}

func (s *Source) isMutable(column *graph.Column) bool {
	name := column.String()
	_, mutable := s.tables.mutable.Load(name)
	return mutable || s.role.Remote != nil && s.role.Remote.IsMutable(name)
}

func baseOf(column *graph.Column, part int) store.Base {
	rows, size := column.Part(part), column.RowBytes()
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

func (t *tables) close() (err error) {
	for _, own := range t.stores {
		if own != nil {
			err = errors.Join(err, own.Close())
		}
	}
	return err
}

// callPart sends a call to the owner of a part's tables, wherever that is.
func (s *Source) callPart(ctx context.Context, part int, call *store.Call, reply *store.Reply) error {
	return s.sendShare(ctx, part, store.Share{Call: call}, reply)
}

func (s *Source) sendShare(ctx context.Context, part int, call store.Share, reply *store.Reply) error {
	if s.tables.stores[part] == nil && s.role.Remote != nil {
		return s.role.Remote.Table(ctx, part, call, reply)
	}
	if call.Places != nil {
		own := borrow(len(call.Places) * call.RowBytes)
		defer buffers.Put(own)
		_ = memory.WriteRows(bytes.NewBuffer((*own)[:0]), call.Data, call.Places, call.RowBytes) // a buffer never fails
		call.Data = *own
	}
	return owner{s}.Table(ctx, part, call.Call, reply)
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

func allParts(g *graph.Graph) []int {
	parts := make([]int, g.Parts())
	for part := range parts {
		parts[part] = part
	}
	return parts
}

// callAll sends a call to every part, the first part first, and returns the replies.
func (s *Source) callAll(ctx context.Context, call store.Call) ([]store.Reply, error) {
	replies := make([]store.Reply, s.graph.Parts())
	send := func(part int) error { return s.callPart(ctx, part, &call, &replies[part]) }
	if err := send(firstPart); err != nil {
		return nil, err
	}
	return replies, eachPart(allParts(s.graph)[1:], send)
}

// merged adds up the parts' descriptions of each table that the first part has.
func merged(replies []store.Reply) []table.Info {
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

func (s *Source) describe(ctx context.Context, call store.Call) (table.Info, error) {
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
		return s.describe(ctx, store.Call{Verb: store.VerbCreate, Table: name, Spec: &spec})
	})
}

// Table describes a table or a mutable column.
func (s *Source) Table(ctx context.Context, name string) (table.Info, error) {
	return onTable(ctx, s, name, func(ctx context.Context, t *tableRef) (table.Info, error) {
		return s.describe(ctx, store.Call{Verb: store.VerbList, Table: t.Name})
	})
}

// Tables describes every sharded and synchronous table and every mutable column, by name.
func (s *Source) Tables(ctx context.Context) ([]table.Info, error) {
	return run(ctx, s, func(ctx context.Context) ([]table.Info, error) {
		replies, err := s.callAll(ctx, store.Call{Verb: store.VerbList})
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
			err := s.callPart(ctx, part, &store.Call{Verb: store.VerbDrop, Table: t.Name}, new(store.Reply))
			if fault.CodeOf(err) == fault.NotFound { // an earlier try got there
				return nil
			}
			return err
		}
		if err := eachPart(allParts(s.graph)[1:], drop); err != nil {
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
	_, err := onTable(ctx, s, name, func(ctx context.Context, t *tableRef) ([]store.Reply, error) {
		if err := s.pushes.last(t.Name).wait(ctx); err != nil {
			return nil, err
		}
		return s.callAll(ctx, store.Call{Verb: store.VerbRate, Table: t.Name, LR: lr})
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
