package draw

import (
	"cmp"
	"math"
	"slices"

	"example.com/hopfeed/internal/dataset/delta"
	"example.com/hopfeed/internal/dataset/format"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
)

func (f Fanout) check(time string) error {
	switch {
	case f.K < All:
		return fault.Invalidf("the fan-out %d is below -1, which takes every neighbour", f.K)
	case !f.BuiltIn():
		return nil
	case f.Replace && (f.Sampler == Labor || f.Sampler == Top):
		return fault.Invalidf("sampler %q does not draw with replacement", f.Sampler)
	case f.Sampler == Top && f.Weight == "":
		return fault.Invalidf("sampler %q needs a weight: the edge column to rank by", Top)
	case f.Sampler == Recent && f.Weight != "":
		return fault.Invalidf("sampler %q ranks by time and takes no weight, but was given %q", Recent, f.Weight)
	case len(f.Params) > 0:
		return fault.Invalidf("params are for registered samplers; the built-in ones take none")
	case f.Sampler == Recent && time == "":
		return fault.Invalidf("sampler %q needs time and seed_times", Recent)
	}
	return nil
}

// CheckFilter returns an error unless the graph has what a filter names.
func (k *Kernel) CheckFilter(f Filter) error { return cmp.Or(k.checkHide(f.Hide), k.checkTime(f.Time)) }

func (k *Kernel) checkHide(names []string) error {
	for i, name := range names {
		if slices.ContainsFunc(k.Graph.EdgeTypes, func(t *graph.EdgeType) bool { return HiddenOf(t, names[i:i+1]).splits != 0 }) {
			continue
		}
		if _, err := k.Graph.Splits(name); err != nil {
			return fault.Invalidf("hide: %w", err)
		}
		return fault.Invalidf("hide: split %q lists nodes, and only edges can be hidden", name)
	}
	return nil
}

// TimeColumns returns the node and edge columns called name.
func TimeColumns(g *graph.Graph, name string) (columns []*graph.Column) {
	for _, t := range g.EdgeTypes {
		columns = append(columns, EdgeColumn(t, name))
	}
	for _, t := range g.NodeTypes {
		columns = append(columns, t.Column(name))
	}
	return slices.DeleteFunc(columns, func(column *graph.Column) bool { return column == nil })
}

func (k *Kernel) checkTime(name string) (err error) {
	if name == "" {
		return nil
	}
	columns := TimeColumns(k.Graph, name)
	for _, column := range columns {
		err = cmp.Or(err, k.checkValues(column, times))
	}
	if len(columns) == 0 {
		_, err = k.Graph.EdgeColumns(name)
		return fault.Invalidf("time: %w, and no node column of that name", err)
	}
	return err
}

// use is what a column of numbers serves as, in the words of an error.
type use string

const (
	weights use = "weight"
	ranks   use = "rank"
	times   use = "time"
)

func (f Fanout) use() use {
	if f.Sampler == Top {
		return ranks
	}
	return weights
}

type verdictKey struct {
	column *format.Column
	use    use
}

// checkEdgeColumn returns an error unless some edge type has the column and all that do can use it.
func (k *Kernel) checkEdgeColumn(name string, as use) error {
	if name == "" {
		return nil
	}
	found := false
	for _, t := range k.Graph.EdgeTypes {
		if column := EdgeColumn(t, name); column != nil {
			found = true
			if err := k.checkValues(column, as); err != nil {
				return err
			}
		}
	}
	if found {
		return nil
	}
	_, err := k.Graph.EdgeColumns(name)
	return fault.Invalidf("weight: %w", err)
}

// checkValues reads what is at hand of a column, the first time that it is used this way.
func (k *Kernel) checkValues(column *graph.Column, as use) error {
	switch {
	case column.RowBytes() != column.DType.Size():
		return fault.Invalidf("%s column %q has rows of shape %v, not one number each", as, column, column.Shape)
	case column.Encoding != nil:
		return fault.Invalidf("%s column %q is encoded as %s, and sampling needs exact numbers; import it without --encode", as, column, column.Encoding.Name)
	case len(column.Classes) > 0:
		return fault.Invalidf("%s column %q holds text, not numbers", as, column)
	case as == times && column.DType == blocks.Bool:
		return fault.Invalidf("%s column %q holds booleans, not numbers", as, column)
	}
	unfit, err := k.verdicts.Get(verdictKey{column.Stored(), as}, func() (*delta.Value, error) { return k.firstStoredUnfit(column, as) })
	if unfit != nil {
		k.hasUnfit.Store(true)
	}
	for _, odd := range column.Changes().Odd {
		if unfit == nil && (as == weights || math.IsNaN(odd.Number)) {
			unfit = &odd
		}
	}
	switch {
	case unfit == nil:
	case column.Nodes != nil && unfit.Row < int64(column.Nodes.Count):
		return fault.Invalidf("%s column %q is %v for node %s", as, column, unfit.Number, column.Nodes.Quote(uint32(unfit.Row)))
	case column.Edges != nil && unfit.Row < column.Edges.Count:
		return fault.Invalidf("%s column %q is %v for edge %d", as, column, unfit.Number, unfit.Row)
	}
	return err
}

// firstStoredUnfit returns the unfit value of the lowest row, which may be of a later version; or nil.
func (k *Kernel) firstStoredUnfit(column *graph.Column, as use) (first *delta.Value, _ error) {
	if column.Nodes != nil {
		if k.noParts { // the servers check it
			return nil, nil
		}
		whole, err := k.base.NodeTypes[column.Nodes.Index].Column(column.Name).Whole()
		if at := firstUnfit(whole, as, 0, whole.Rows()); at >= 0 {
			first = &delta.Value{Row: int64(at), Number: whole.Float(at)}
		}
		return first, err
	}
	// A part's out-lists have other edges than its in-lists.
	for _, direction := range []graph.Direction{graph.In, graph.Out}[:min(2, k.base.Parts())] {
		for part := range k.base.Parts() {
			lists := k.base.EdgeTypes[column.Edges.Index].Lists(direction, part)
			if lists == nil {
				continue
			}
			values, end := lists.Columns.Get(column.Name), len(lists.Neighbors)
			for at := firstUnfit(values, as, 0, end); at >= 0; at = firstUnfit(values, as, at+1, end) {
				if id := lists.EdgeIDs.Int(at); first == nil || id < first.Row {
					first = &delta.Value{Row: id, Number: values.Float(at)}
				}
			}
		}
	}
	return first, nil
}

func checkListed(column *graph.Column, lists *graph.Adjacency, as use, low, high uint64) error {
	values := lists.Columns.Get(column.Name)
	if at := firstUnfit(values, as, int(low), int(high)); at >= 0 {
		return fault.Invalidf("%s column %q is %v for edge %d", as, column, values.Float(at), lists.EdgeIDs.Int(at))
	}
	return nil
}

// firstUnfit returns the index of a NaN, or for weights also of a negative or huge number; or -1.
func firstUnfit(tensor blocks.Tensor, as use, first, end int) int {
	low, high := math.Inf(-1), math.Inf(1)
	if as == weights {
		low, high = 0, delta.MaxWeight
	} else if !tensor.DType.IsFloat() {
		return -1
	}
	values := ValuesOf(tensor, nil)
	for i := first; i < end; i++ {
		if x := values.float(i); !(x >= low && x <= high) {
			return i
		}
	}
	return -1
}
