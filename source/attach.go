package source

import (
	"context"
	"slices"
	"strings"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/tables"
	"example.com/hopfeed/sampler"
)

func (s *Source) checkColumns(ctx context.Context, request *Request, pairs *sampler.Pairs) error {
	for _, names := range [...][]string{request.Features, request.Labels, request.EdgeFeatures} {
		for i, name := range names {
			if slices.Contains(names[:i], name) {
				return fault.Invalidf("column %q is asked for twice", name)
			}
			if i == maxColumns {
				return fault.Bound{Name: "columns", Value: maxColumns}.Passed(
					"a list of columns can name up to %d", maxColumns)
			}
		}
	}
	for _, name := range request.Features {
		if !s.hasNodeColumn(name) {
			if err := s.checkTable(ctx, request.call.Task, "features", name); err != nil {
				return err
			}
		}
	}
	for _, name := range request.Labels {
		if !s.hasNodeColumn(name) && s.pairLabel(pairs, name) == nil {
			if err := s.checkTable(ctx, request.call.Task, "labels", name); err != nil {
				return err
			}
		}
	}
	for _, name := range request.EdgeFeatures {
		if !s.hasEdgeColumn(name) {
			_, err := s.graph.EdgeColumns(name)
			return fault.Invalidf("edge_features: %w", err)
		}
	}
	if len(request.Overlay) == 0 {
		return nil
	}
	return s.checkOverlay(request.Overlay, slices.Concat(request.Features, request.Labels)...)
}

// checkTable returns an error unless a name that is no column is a table with a row for each node
// of some type.
func (s *Source) checkTable(ctx context.Context, task *workers.Task, list, name string) error {
	err := s.withAttachable(ctx, task, name, func(*tables.Table) error { return nil })
	if code := fault.CodeOf(err); code == fault.NotFound || code == fault.Forbidden || tableName(name) == "" {
		_, err := s.graph.NodeColumns(name)
		return fault.Invalidf("%s: %w", list, err)
	}
	return err
}

// tableName returns the name of a table that a request calls "name" or "type:name".
func tableName(called string) string { return called[strings.LastIndexByte(called, ':')+1:] }

func (s *Source) withAttachable(ctx context.Context, task *workers.Task, called string, use func(*tables.Table) error) error {
	if s.hasNodeColumn(tableName(called)) { // of another type
		return fault.New(fault.NotFound, "unknown table %q", called)
	}
	return s.tables.For(task).With(ctx, tableName(called), func(t *tables.Table) error {
		switch {
		case t.Nodes == nil:
			return fault.Invalidf("table %q has no node_type, so its rows belong to no nodes", t.Name)
		case !t.Column.Called(called):
			return fault.Invalidf("%q: table %q has the rows of %q", called, t.Name, t.Nodes)
		}
		return use(t)
	})
}

// eachWantedTable is eachWanted for the names that are tables.
func (s *Source) eachWantedTable(ctx context.Context, request *Request, batch *blocks.Batch, visit func(wanted, *blocks.Columns) error) error {
	for i, names := range [...][]string{request.Features, request.Labels} {
		for _, name := range names {
			if s.hasNodeColumn(name) || i == 1 && batch.Pairs.Present && s.hasEdgeColumn(name) {
				continue
			}
			if bare := tableName(name); bare != name && slices.Contains(names, bare) {
				continue
			}
			err := s.withAttachable(ctx, request.call.Task, name, func(t *tables.Table) error {
				set := &batch.NodeSets[t.Nodes.Index]
				w := wanted{table: t, column: t.Column, rows: set.Rows, ids: set.IDs, overlay: request.Overlay}
				if i == 0 {
					w.half = request.Half
					return visit(w, &set.Features)
				}
				w.rows, w.ids = set.Rows[:set.NumSeeds], set.IDs.Slice(0, set.NumSeeds)
				return visit(w, &set.Labels)
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Source) hasEdgeColumn(name string) bool {
	return slices.ContainsFunc(s.graph.EdgeTypes, func(t *graph.EdgeType) bool { return t.Column(name) != nil })
}

const maxColumns = 4096

func (s *Source) hasNodeColumn(name string) bool {
	return slices.ContainsFunc(s.graph.NodeTypes, func(t *graph.NodeType) bool { return t.Column(name) != nil })
}

// pairLabel returns the edge column that a label's name means, if the pairs are edges with one.
func (s *Source) pairLabel(pairs *sampler.Pairs, name string) *graph.Column {
	if pairs == nil || len(pairs.EdgeIDs) == 0 {
		return nil
	}
	t, _ := s.graph.EdgeType(pairs.Type)
	return t.Column(name)
}

// eachEdgeData visits each list of edges in a batch, with the index of its type.
func eachEdgeData(batch *blocks.Batch, visit func(*blocks.EdgeData, int)) {
	for _, block := range batch.Blocks {
		for i := range block {
			visit(&block[i].EdgeData, i)
		}
	}
	for i := range batch.Subgraph {
		visit(&batch.Subgraph[i].EdgeData, i)
	}
}

// eachWanted visits the rows that a request attaches to a batch, with the list that they go in.
func (s *Source) eachWanted(ctx context.Context, request *Request, batch *blocks.Batch, visit func(wanted, *blocks.Columns) error) error {
	for i, t := range s.graph.NodeTypes {
		set := &batch.NodeSets[i]
		for _, column := range t.Columns {
			if slices.ContainsFunc(request.Features, column.Called) {
				if err := visit(wanted{column: column, rows: set.Rows, ids: set.IDs, half: request.Half, overlay: request.Overlay}, &set.Features); err != nil {
					return err
				}
			}
			if slices.ContainsFunc(request.Labels, column.Called) {
				if err := visit(wanted{column: column, rows: set.Rows[:set.NumSeeds], ids: set.IDs.Slice(0, set.NumSeeds), overlay: request.Overlay}, &set.Labels); err != nil {
					return err
				}
			}
		}
	}
	var err error
	eachEdgeData(batch, func(data *blocks.EdgeData, i int) {
		for _, column := range s.graph.EdgeTypes[i].Columns {
			if err == nil && slices.ContainsFunc(request.EdgeFeatures, column.Called) {
				err = visit(wanted{column: column, edges: data.EdgeIDs, half: request.Half}, &data.Features)
			}
		}
	})
	if err != nil {
		return err
	}
	return s.eachWantedTable(ctx, request, batch, visit)
}

// AttachedBytes returns how much Attach will add to an expanded batch.
func (s *Source) AttachedBytes(request *Request, batch *blocks.Batch) (total int64) {
	_ = s.eachWanted(s.life, request, batch, func(w wanted, _ *blocks.Columns) error {
		total += int64(w.count()) * int64(w.rowBytes())
		return nil
	})
	return total
}

// Attach is the second half of Sample: it gathers the rows that the request names, for a batch
// that Expand filled. After an error it may be called again.
func (s *Source) Attach(ctx context.Context, request *Request, batch *blocks.Batch) error {
	return s.reading(func() error {
		for i := range batch.NodeSets {
			set := &batch.NodeSets[i]
			set.Features, set.Labels = set.Features[:0], set.Labels[:0]
		}
		eachEdgeData(batch, func(data *blocks.EdgeData, _ int) { data.Features = data.Features[:0] })
		err := s.eachWanted(ctx, request, batch, func(w wanted, list *blocks.Columns) error {
			*list = rawslice.Extend(*list, len(*list)+1)
			column := &(*list)[len(*list)-1]
			column.Name = w.column.Name
			if w.task = request.call.Task; request.call.Allocate != nil {
				column.Data = request.call.Allocate(w.count() * w.rowBytes())
			}
			err := s.gather(ctx, w, &column.Tensor)
			if err != nil {
				*list = (*list)[:len(*list)-1] // a table that was replaced gets a second visit
			}
			return err
		})
		eachEdgeData(batch, func(data *blocks.EdgeData, _ int) {
			if err == nil && !data.HasIDs {
				data.EdgeIDs = data.EdgeIDs[:0]
			}
		})
		return err
	})
}
