package wire

import (
	"cmp"
	"maps"
	"slices"

	"example.com/hopfeed/internal/base/isodate"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/sampler"
)

// seedList is an entry of seed_lists, which unlike an object keeps the order of the types.
type seedList struct {
	Type string     `json:"type"`
	IDs  blocks.IDs `json:"ids" wire:"required"`
}

func encodeSeeds(w *Writer, m *Sample) {
	seeds, count := &m.Seeds, m.Sampling.Negatives.Count
	switch p := seeds.Pairs; {
	case seeds.Split != "":
		w.Field("split", seeds.Split)
	case len(seeds.Subgraphs) > 0:
		w.Field("subgraphs", seeds.Subgraphs)
	case p != nil:
		w.Key("pairs")
		w.byType(1, func(int) string { return p.Type }, func(int) { w.Value(idPairs{&p.Src, &p.Dst}) })
		w.Optional("pair_labels", p.Labels)
		w.Optional("pair_edge_ids", p.EdgeIDs)
		if n := p.Candidates.Len(); n > 0 {
			w.Key("negatives")
			w.idTable(p.Candidates, n/p.Src.Len())
			count = 0
		}
	case len(seeds.Nodes) == 1 && seeds.Nodes[0].Type == "":
		w.Field("seeds", seeds.Nodes[0].IDs)
	case m.Epoch == nil || !m.Epoch.AllNodes:
		lists := make([]seedList, len(seeds.Nodes))
		for i, nodes := range seeds.Nodes {
			lists[i] = seedList(nodes)
		}
		w.Field("seed_lists", lists)
	}
	w.Optional("negatives", count)
	w.Optional("seed_times", seeds.Times)
}

// idPairs is two lists of ids, written as [[src, dst], ...].
type idPairs struct{ src, dst *blocks.IDs }

func (p idPairs) Encode(w *Writer) {
	if len(p.src.Text) == 0 && len(p.dst.Text) == 0 && p.src.Len() == p.dst.Len() {
		var ends blocks.IDs
		for i := range p.src.Ints {
			ends.Ints = append(ends.Ints, p.src.Ints[i], p.dst.Ints[i])
		}
		w.idTable(ends, 2)
		return
	}
	count := max(p.src.Len(), p.dst.Len())
	w.List(count)
	for i := range count {
		w.List(2)
		for _, end := range []*blocks.IDs{p.src, p.dst} {
			switch {
			case i >= end.Len():
				w.Null() // which the reader refuses
			case len(end.Text) > 0:
				w.String(end.Text[i])
			default:
				w.Value(end.Ints[i])
			}
		}
		w.End()
	}
	w.End()
}

func (p idPairs) Decode(r *Reader) {
	if r.Peek() == Object {
		var ends []int64
		if r.hasRows(numbers(r, &ends), 2) && r.reserve(8*len(ends)) {
			p.src.Ints, p.dst.Ints = make([]int64, len(ends)/2), make([]int64, len(ends)/2)
			for i := range p.src.Ints {
				p.src.Ints[i], p.dst.Ints[i] = ends[2*i], ends[2*i+1]
			}
		}
		return
	}
	ends := []*blocks.IDs{p.src, p.dst} // one may have text ids and the other not
	for i := range r.Items() {
		for end := range r.Items() {
			r.id(ends[min(end, 1)])
		}
		if p.dst.Len() != i+1 {
			r.Failf("a pair is [src, dst]")
		}
	}
}

// seedFields gathers the fields that make up a request's seeds, which may come in any order.
type seedFields struct {
	*Sample
	starts     int // how many of seeds, pairs and split were given
	times      map[string]blocks.Tensor
	dated      bool          // some of those were written as dates
	extras     sampler.Pairs // labels, candidates and edge ids
	extraField string        // one of those that was given
	candidates []int         // their shape
	edgeTypes  []string      // the keys under which something was said of the pairs
}

func (s *seedFields) read(r *Reader, key string) (known bool) {
	var read func(typeName string)
	ofPairs := func(readValue func()) func(string) {
		return func(typeName string) {
			s.edgeTypes = append(s.edgeTypes, typeName)
			readValue()
		}
	}
	extra := func(place any) { s.extraField = key; r.Value(place) }
	starts := 0
	switch key {
	case "split":
		starts, read = 1, func(string) { s.Seeds.Split = r.String() }
	case "seeds":
		starts, read = 1, func(typeName string) { s.readNodes(r, typeName) }
	case "subgraphs":
		starts, read = 1, func(string) { r.Value(&s.Seeds.Subgraphs) }
	case "seed_lists":
		starts, read = 1, func(string) { s.readLists(r) }
	case "pairs":
		starts, read = 1, func(typeName string) { s.readPairs(r, typeName) }
	case "seed_times":
		s.times = map[string]blocks.Tensor{}
		read = func(typeName string) {
			var times blocks.Tensor
			if r.Peek() == List {
				r.listWith(&times, listReader{text: s.readDate})
			} else {
				r.Tensor(&times)
			}
			if times.Width() != 1 {
				r.hasRows(times, 0)
			}
			s.times[typeName] = times
		}
	case "negatives":
		read = ofPairs(func() {
			if r.Peek() == Number {
				s.Sampling.Negatives.Count = r.Int()
			} else {
				s.extraField, s.candidates = key, r.idTable(&s.extras.Candidates)
			}
		})
	case "pair_labels":
		read = ofPairs(func() { extra(&s.extras.Labels) })
	case "pair_edge_ids":
		read = ofPairs(func() { extra(&s.extras.EdgeIDs) })
	default:
		return false
	}
	if !r.Null() {
		s.starts += starts
		r.ByType(s.Graph, read)
	}
	return true
}

// readDate gives the seconds since 1970 of a date in a list of seed times.
func (s *seedFields) readDate(text string) (seconds number, isDate bool) {
	if date, isDate := isodate.Parse(text); isDate {
		s.dated = true
		return elementOf(sampler.Seeds{}.At(date).Times, 0), true
	}
	return seconds, false
}

func (s *seedFields) readNodes(r *Reader, typeName string) {
	index := r.nodeType(s.Graph, typeName)
	nodes := sampler.NodeSeeds{Type: s.Graph.NodeTypes[index].Name}
	r.IDs(&nodes.IDs)
	at, _ := slices.BinarySearchFunc(s.Seeds.Nodes, index, func(other sampler.NodeSeeds, index int) int {
		return cmp.Compare(r.nodeType(s.Graph, other.Type), index)
	})
	s.Seeds.Nodes = slices.Insert(s.Seeds.Nodes, at, nodes)
}

func (s *seedFields) readLists(r *Reader) {
	var lists []seedList
	r.Value(&lists)
	for _, list := range lists {
		s.Seeds.Nodes = append(s.Seeds.Nodes, sampler.NodeSeeds(list))
	}
}

func (s *seedFields) readPairs(r *Reader, typeName string) {
	if s.Seeds.Pairs != nil {
		r.Failf("the pairs of a request are of one edge type")
	}
	p := &sampler.Pairs{Type: typeName}
	s.Seeds.Pairs = p
	r.Value(idPairs{&p.Src, &p.Dst})
}

func (s *seedFields) finish(r *Reader) {
	if s.Epoch != nil && s.Epoch.AllNodes {
		s.starts++
	}
	if s.starts == 0 {
		r.Failf(`the field "seeds" is missing; give it, or "pairs" or "split"`)
	} else if s.starts > 1 {
		r.Failf("give only one of seeds, pairs, split and epoch.all_nodes")
	}
	if s.dated {
		r.check(draw.CheckDates(s.Graph, s.Sampling.Time, "seed_times"))
	}
	_, bare := s.times[""]
	keyedTimes := len(s.times) > 0 && !bare
	if !r.Failed() && s.Seeds.Split != "" && (s.extraField != "" || keyedTimes) {
		var err error
		s.Seeds, err = s.Seeds.Resolve(s.Graph)
		r.check(err)
	}
	switch {
	case r.Failed():
	case s.Seeds.Pairs != nil:
		s.finishPairs(r)
	case s.extraField != "":
		r.Failf("%s: this needs pairs, or a split of edges", s.extraField)
	case keyedTimes:
		s.joinTimes(r)
	default:
		s.Seeds.Times = s.times[""]
	}
}

func (s *seedFields) finishPairs(r *Reader) {
	p := s.Seeds.Pairs
	t, err := s.Graph.EdgeType(p.Type)
	if err != nil {
		r.Failf("pairs: %w", err)
		return
	}
	for typeName, times := range s.times {
		s.Seeds.Times, s.edgeTypes = times, append(s.edgeTypes, typeName)
	}
	for _, typeName := range s.edgeTypes {
		if typeName != "" && typeName != t.Name {
			r.Failf("the pairs are of type %q, not %.80q", t.Name, typeName)
		}
	}
	if n := p.Src.Len(); s.candidates != nil && (s.candidates[0] != n || n > 0 && len(s.candidates) != 2) {
		r.Failf("negatives: fixed candidates for %d pairs need shape [%d, K], not %v", n, n, s.candidates)
	}
	p.Labels, p.Candidates = s.extras.Labels, s.extras.Candidates
	if len(s.extras.EdgeIDs) > 0 {
		p.EdgeIDs = s.extras.EdgeIDs
	}
}

// joinTimes lays the times of each node type end to end, in the order of the seeds.
func (s *seedFields) joinTimes(r *Reader) {
	joined := blocks.Tensor{DType: blocks.Int64, Shape: []int{s.Seeds.Len()}}
	for _, times := range s.times {
		if times.DType.IsFloat() {
			joined.DType = blocks.Float64
		}
	}
	for _, nodes := range s.Seeds.Nodes {
		times := s.times[nodes.Type]
		delete(s.times, nodes.Type)
		if times.Rows() != nodes.IDs.Len() {
			r.Failf("seed_times: there are %d for the %d seeds of type %q", times.Rows(), nodes.IDs.Len(), nodes.Type)
		}
		if !times.Absent() {
			r.convert(&times, joined.DType)
			joined.Data = append(joined.Data, times.Data...)
		}
	}
	for _, typeName := range slices.Sorted(maps.Keys(s.times)) {
		r.Failf("seed_times: there are no seeds of type %.80q", typeName)
	}
	s.Seeds.Times = joined
}
