package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rowcopy"
	"example.com/hopfeed/internal/tables/store"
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
		_ = rowcopy.Write(bytes.NewBuffer((*own)[:0]), call.Data, call.Places, call.RowBytes) // a buffer never fails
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
