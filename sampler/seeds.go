package sampler

import (
	"cmp"
	"slices"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
)

// Seeds says where batches start: at a split, at nodes, at pairs or at subgraphs. Set one of the four.
type Seeds struct {
	// Split names a split of nodes or of edges, as "train" or "user:train". Edges give pairs.
	Split string
	Nodes []NodeSeeds // one entry per node type
	Pairs *Pairs
	// Subgraphs numbers clusters, or draws of GraphSAINT's; see [Chooser].
	Subgraphs []int64
	// Times has a number per seed, in the order of Nodes, or per pair, for Options.Time. Without
	// it, seeds take the times that their split lists, or else their own or their edge's.
	Times blocks.Tensor
	// ListedIn optionally names a split with times or labels, and Entries gives each seed's entry
	// in it, in the order of Nodes. Resolve sets both.
	ListedIn string
	Entries  []int64

	dated bool // Times were given as dates
}

// At returns s with a date for each seed or pair. A time column that holds no dates refuses them.
func (s Seeds) At(dates ...time.Time) Seeds {
	whole, fractions := make([]int64, len(dates)), false
	for i, date := range dates {
		whole[i], fractions = date.Unix(), fractions || date.Nanosecond() != 0
	}
	if s.Times, s.dated = blocks.TensorOf(whole), true; fractions {
		seconds := make([]float64, len(dates))
		for i, date := range dates {
			seconds[i] = float64(whole[i]) + float64(date.Nanosecond())/1e9
		}
		s.Times = blocks.TensorOf(seconds)
	}
	return s
}

// NodeSeeds lists seeds of one type.
type NodeSeeds struct {
	Type string // may be empty if there is only one
	IDs  blocks.IDs
}

// Pairs lists the pairs of link prediction. They need not be edges of the graph.
type Pairs struct {
	Type     string // "src:relation:dst"; may be empty if there is only one
	Src, Dst blocks.IDs
	Labels   blocks.Tensor // optional: a row per pair, handed on to the batch
	// Candidates optionally fixes the negatives: the same number of destinations for each pair
	// in turn.
	Candidates blocks.IDs
	// EdgeIDs optionally gives the edge that each pair is, as a split does. Times and labels
	// can then come from edge columns.
	EdgeIDs []int64
}

// Split returns the seeds of a split of nodes or edges.
func Split(name string) Seeds { return Seeds{Split: name} }

// Nodes returns seeds with integer ids, in a graph without types.
func Nodes(ids ...int64) Seeds { return Seeds{Nodes: []NodeSeeds{{IDs: blocks.IDs{Ints: ids}}}} }

// Subgraphs returns the numbers from 0 up to count as seeds: all the clusters, or the steps of one of
// GraphSAINT's epochs.
func Subgraphs(count int) Seeds {
	numbers := make([]int64, max(count, 0))
	for i := range numbers {
		numbers[i] = int64(i)
	}
	return Seeds{Subgraphs: numbers}
}

// EveryNode returns all nodes of g as seeds, by type and row.
func EveryNode(g *graph.Graph) Seeds {
	var all Seeds
	for _, t := range g.NodeTypes {
		rows := make([]uint32, 0, t.Count)
		for row := range uint32(t.Count) {
			if !t.Removed(row) {
				rows = append(rows, row)
			}
		}
		all.Nodes = append(all.Nodes, NodeSeeds{Type: t.Name, IDs: idsOf(t, rows)})
	}
	return all
}

func idsOf(t *graph.NodeType, rows []uint32) (ids blocks.IDs) {
	t.AppendIDs(&ids, rows)
	return ids
}

// Len returns the number of seeds or pairs, once resolved.
func (s Seeds) Len() int {
	if s.Pairs != nil {
		return s.Pairs.Src.Len()
	}
	total := len(s.Subgraphs)
	for _, nodes := range s.Nodes {
		total += nodes.IDs.Len()
	}
	return total
}

// Resolve returns s with the nodes or pairs of its split in place of the name, and checks that
// the lengths of its lists agree.
func (s Seeds) Resolve(g *graph.Graph) (Seeds, error) {
	if s.Pairs != nil && len(s.Nodes) > 0 || s.Split != "" && (s.Pairs != nil || len(s.Nodes) > 0) {
		return s, fault.Invalidf("give only one of seeds, pairs and split")
	}
	if len(s.Subgraphs) > 0 && (s.Split != "" || s.Pairs != nil || len(s.Nodes) > 0) {
		return s, fault.Invalidf("give subgraphs in place of seeds, pairs and split, not beside them")
	}
	if s.Split != "" {
		splits, err := g.Splits(s.Split)
		if err != nil {
			return s, err
		}
		for _, split := range splits {
			if split.Nodes != nil {
				s.Nodes = append(s.Nodes, NodeSeeds{Type: split.Nodes.Name, IDs: idsOf(split.Nodes, split.Rows)})
			} else if len(splits) > 1 {
				return s, fault.Invalidf("several types have a split %q; name one, such as %q", s.Split, split)
			} else {
				t := split.Edges
				s.Pairs = &Pairs{Type: t.Name, Src: idsOf(t.Src, split.Src), Dst: idsOf(t.Dst, split.Dst), EdgeIDs: slices.Clone(split.EdgeIDs)}
			}
		}
		if slices.ContainsFunc(splits, func(split *graph.Split) bool { return split.Times != nil || len(split.Labels) > 0 }) {
			s.ListedIn, s.Entries = s.Split, make([]int64, 0, s.Len())
			for _, split := range splits {
				for entry := range split.Rows {
					s.Entries = append(s.Entries, int64(entry))
				}
			}
		}
		s.Split = ""
	}
	return s, s.checkLengths()
}

func (s Seeds) checkLengths() error {
	n := s.Len()
	if err := checkRows("seed_times", s.Times, n); err != nil {
		return err
	}
	if !s.Times.Absent() && (s.Times.Width() != 1 || s.Times.DType == blocks.Bool) {
		return fault.Invalidf("seed_times must be one number per seed, not %s of shape %v", s.Times.DType, s.Times.Shape)
	}
	switch p := s.Pairs; {
	case s.ListedIn != "" && (p != nil || len(s.Entries) != n):
		return fault.Invalidf("split %q needs an entry for each seed node, but there are %d entries", s.ListedIn, len(s.Entries))
	case p == nil:
		return nil
	case p.Dst.Len() != n:
		return fault.Invalidf("the pairs have %d sources but %d destinations", n, p.Dst.Len())
	case len(p.EdgeIDs) > 0 && len(p.EdgeIDs) != n:
		return fault.Invalidf("there are %d pairs but %d edge ids", n, len(p.EdgeIDs))
	case p.Candidates.Len() > 0 && (n == 0 || p.Candidates.Len()%n != 0):
		return fault.Invalidf("%d fixed negatives do not divide among %d pairs", p.Candidates.Len(), n)
	default:
		return checkRows("the pairs' labels", p.Labels, n)
	}
}

func checkRows(what string, t blocks.Tensor, rows int) error {
	if t.Absent() {
		return nil
	}
	if err := t.Check(); err != nil {
		return fault.Invalidf("%s: %w", what, err)
	}
	if t.Rows() != rows {
		return fault.Invalidf("%s: there are %d for %d seeds or pairs", what, t.Rows(), rows)
	}
	return nil
}

// Take copies the resolved seeds or pairs at indexes to into, reusing its memory. Seeds of
// several types come out grouped by type, and indexes is reordered to match.
func (s Seeds) Take(indexes []int64, into *Seeds) {
	into.Split, into.ListedIn, into.Entries, into.dated = "", s.ListedIn, into.Entries[:0], s.dated
	if into.Subgraphs = into.Subgraphs[:0]; len(s.Subgraphs) > 0 {
		into.Pairs, into.Nodes = nil, into.Nodes[:0]
		for _, index := range indexes {
			into.Subgraphs = append(into.Subgraphs, s.Subgraphs[index])
		}
	} else if s.Pairs != nil {
		if into.Pairs == nil {
			into.Pairs = new(Pairs)
		}
		into.Nodes = into.Nodes[:0]
		s.Pairs.take(indexes, into.Pairs)
	} else {
		into.Pairs = nil
		s.takeNodes(indexes, into)
	}
	takeRows(s.Times, indexes, &into.Times)
	for i := 0; s.ListedIn != "" && i < len(indexes); i++ {
		into.Entries = append(into.Entries, s.Entries[indexes[i]])
	}
}

func (s Seeds) takeNodes(indexes []int64, into *Seeds) {
	locate := func(index int64) (list, at int) {
		for at = int(index); at >= s.Nodes[list].IDs.Len(); list++ {
			at -= s.Nodes[list].IDs.Len()
		}
		return list, at
	}
	if len(s.Nodes) > 1 {
		slices.SortStableFunc(indexes, func(a, b int64) int {
			listOfA, _ := locate(a)
			listOfB, _ := locate(b)
			return cmp.Compare(listOfA, listOfB)
		})
	}
	into.Nodes = rawslice.Extend(into.Nodes, len(s.Nodes))
	for i := range s.Nodes {
		into.Nodes[i].Type = s.Nodes[i].Type
		into.Nodes[i].IDs.Clear()
	}
	for _, index := range indexes {
		list, at := locate(index)
		into.Nodes[list].IDs.Append(s.Nodes[list].IDs, at)
	}
}

func (p *Pairs) take(indexes []int64, into *Pairs) {
	into.Type, into.EdgeIDs = p.Type, into.EdgeIDs[:0]
	into.Src.Clear()
	into.Dst.Clear()
	into.Candidates.Clear()
	each := p.candidatesEach()
	for _, index := range indexes {
		into.Src.Append(p.Src, int(index))
		into.Dst.Append(p.Dst, int(index))
		for i := range each {
			into.Candidates.Append(p.Candidates, int(index)*each+i)
		}
		if len(p.EdgeIDs) > 0 {
			into.EdgeIDs = append(into.EdgeIDs, p.EdgeIDs[index])
		}
	}
	takeRows(p.Labels, indexes, &into.Labels)
}

func (p *Pairs) candidatesEach() int { return p.Candidates.Len() / max(1, p.Src.Len()) }

func takeRows(from blocks.Tensor, indexes []int64, into *blocks.Tensor) {
	if from.Absent() {
		*into = blocks.Tensor{}
		return
	}
	into.Reset(from.DType, len(indexes), from.Shape[1:]...)
	for i, index := range indexes {
		copy(into.Row(i), from.Row(int(index)))
	}
}

// Rows calls visit with the type and the row of each resolved seed, or of each pair's source, in
// order. The row of an unknown id is blocks.NoRow.
func (s Seeds) Rows(g *graph.Graph, visit func(t *graph.NodeType, row uint32)) error {
	if len(s.Subgraphs) > 0 {
		return fault.Invalidf("own_part and batch_edges need nodes or pairs as seeds, not subgraphs")
	}
	lists := s.Nodes
	if s.Pairs != nil {
		t, err := g.EdgeType(s.Pairs.Type)
		if err != nil {
			return err
		}
		lists = []NodeSeeds{{Type: t.Src.Name, IDs: s.Pairs.Src}}
	}
	for _, list := range lists {
		t, err := g.NodeType(list.Type)
		if err != nil {
			return err
		}
		rows, err := t.AppendRows(nil, list.IDs)
		if err != nil {
			return err
		}
		for _, row := range rows {
			visit(t, row)
		}
	}
	return nil
}
