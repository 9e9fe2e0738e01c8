package source

import (
	"cmp"
	"context"
	"math"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/table"
)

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
