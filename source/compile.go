package source

import (
	"context"
	"slices"

	"example.com/hopfeed/internal/dataset/live"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/sample/compiled"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/internal/tables"
	"example.com/hopfeed/sampler"
)

// maxColumns bounds each list of columns in a request.
const maxColumns = 4096

// columnIndex finds the columns of a bare or a full name.
type columnIndex struct {
	columns []*graph.Column  // in the data set's order
	places  map[string][]int // by name
}

func (x *columnIndex) add(columns []*graph.Column) {
	if x.places == nil {
		x.places = map[string][]int{}
	}
	for _, column := range columns {
		for _, name := range slices.Compact([]string{column.Name, column.String()}) {
			x.places[name] = append(x.places[name], len(x.columns))
		}
		x.columns = append(x.columns, column)
	}
}

func (x *columnIndex) has(name string) bool { return len(x.places[name]) > 0 }

// find returns the columns that a request's list names, and the names that are no column's.
func (x *columnIndex) find(names []string) (columns []*graph.Column, others []string, err error) {
	if len(names) > maxColumns {
		return nil, nil, fault.Bound{Name: "columns", Value: maxColumns}.Passed("a list of columns can name up to %d", maxColumns)
	}
	var places []int
	asked := make(map[string]bool, len(names))
	for _, name := range names {
		if asked[name] {
			return nil, nil, fault.Invalidf("column %q is asked for twice", name)
		}
		if asked[name], places = true, append(places, x.places[name]...); !x.has(name) {
			others = append(others, name)
		}
	}
	slices.Sort(places)
	for _, place := range slices.Compact(places) {
		columns = append(columns, x.columns[place])
	}
	return columns, others, nil
}

// Compile is for packages loader and server. Its result is internal, so other programs cannot use
// it, and it may change.
func (s *Source) Compile(ctx context.Context, request *Request) (c *compiled.Request, err error) {
	err = s.reading(func() error {
		c, err = s.compile(ctx, request)
		return err
	})
	return c, err
}

// compile checks a request and resolves its names, unless its caller has done so. Of the seeds it
// reads only their kind.
func (s *Source) compile(ctx context.Context, request *Request) (*compiled.Request, error) {
	if request.call.Request != nil {
		return request.call.Request, nil
	}
	if request.Extra != nil {
		g, err := live.Extra(s.graph, request.Extra)
		if err != nil {
			return nil, err
		}
		s = s.at(g)
	}
	c := &compiled.Request{
		Graph: s.graph, Options: request.Sampling, Layers: request.Layers, Overlay: request.Overlay, Delivery: request.delivery(),
		ShowEdgeIDs: request.Sampling.EdgeIDs, RefuseUnknown: !request.Sampling.IsolateUnknown,
		Portable: !slices.ContainsFunc(request.Layers, func(layer sampler.Layer) bool { return !sampler.Portable(layer) }),
	}
	compiled.Imply(&c.Options)
	c.EdgeIDs = c.EdgeIDs || len(request.EdgeFeatures) > 0 || compiled.WeighsNodes(&c.Options)
	c.IsolateUnknown = c.IsolateUnknown || len(request.Overlay) > 0
	seeds, err := s.kindOf(request.Seeds)
	if err != nil {
		return nil, err
	}
	if c.Hops, err = sampler.Compile(s.expander.Kernel, seeds, request.Layers, c.Options); err != nil {
		return nil, err
	}
	if err := c.ResolvePath(); err != nil {
		return nil, err
	}
	if err := c.ResolveShape(&s.expander.Limits); err != nil {
		return nil, err
	}
	for _, column := range draw.TimeColumns(s.graph, c.Time) {
		c.FloatTimes, c.WholeTimes = c.FloatTimes || column.DType.IsFloat(), c.WholeTimes || !column.DType.IsFloat()
	}
	return c, s.compileColumns(ctx, request, seeds, c)
}

// kindOf stands in for Seeds.Resolve, without the cost of listing a split's ids.
func (s *Source) kindOf(seeds sampler.Seeds) (sampler.Seeds, error) {
	if seeds.Split == "" {
		return seeds, nil
	}
	splits, err := s.graph.Splits(seeds.Split)
	for _, split := range splits {
		if split.Edges != nil {
			seeds.Pairs = &sampler.Pairs{Type: split.Edges.Name, EdgeIDs: split.EdgeIDs}
		} else if split.Times != nil || len(split.Labels) > 0 {
			seeds.ListedIn = seeds.Split
		}
	}
	return seeds, err
}

func (s *Source) compileColumns(ctx context.Context, request *Request, seeds sampler.Seeds, c *compiled.Request) (err error) {
	var unknown []string
	if c.Features, c.FeatureTables, err = s.nodeColumns.find(request.Features); err != nil {
		return err
	}
	if c.Labels, c.LabelTables, err = s.nodeColumns.find(request.Labels); err != nil {
		return err
	}
	if c.EdgeFeatures, unknown, err = s.edgeColumns.find(request.EdgeFeatures); err != nil {
		return err
	} else if len(unknown) > 0 {
		_, err := s.graph.EdgeColumns(unknown[0])
		return fault.Invalidf("edge_features: %w", err)
	}
	if p := seeds.Pairs; p != nil && len(p.EdgeIDs) > 0 {
		t, _ := s.graph.EdgeType(p.Type)
		columns, _, _ := s.edgeColumns.find(request.Labels)
		c.PairLabels = slices.DeleteFunc(columns, func(column *graph.Column) bool { return column.Edges != t })
		if n := len(c.PairLabels); n > 1 || n == 1 && !p.Labels.Absent() {
			return fault.Invalidf("the pairs have labels already, so edge column %q cannot label them too", c.PairLabels[n-1])
		} else if n == 1 {
			c.LabelTables = slices.DeleteFunc(c.LabelTables, c.PairLabels[0].Called)
		}
	}
	if err := compileSplit(c, seeds.ListedIn, request.Labels); err != nil {
		return err
	}
	if c.FeatureTables, err = s.checkTables(ctx, request.call.Task, "features", c.FeatureTables); err != nil {
		return err
	}
	if c.LabelTables, err = s.checkTables(ctx, request.call.Task, "labels", c.LabelTables); err != nil || len(c.Overlay) == 0 {
		return err
	}
	return s.checkOverlay(c.Overlay, slices.Concat(request.Features, request.Labels)...)
}

// checkTables returns an error unless each name is a table with a row for each node of some type.
// It returns the names without those that repeat another with its type.
func (s *Source) checkTables(ctx context.Context, task *workers.Task, list string, names []string) (distinct []string, _ error) {
	for _, name := range names {
		err := s.withAttachable(ctx, task, name, func(*tables.Table) error { return nil })
		if code := fault.CodeOf(err); code == fault.NotFound || code == fault.Forbidden || tableName(name) == "" {
			_, err := s.graph.NodeColumns(name)
			return nil, fault.Invalidf("%s: %w", list, err)
		} else if err != nil {
			return nil, err
		}
		if bare := tableName(name); bare == name || !slices.Contains(names, bare) {
			distinct = append(distinct, name)
		}
	}
	return distinct, nil
}
