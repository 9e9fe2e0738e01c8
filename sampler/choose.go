package sampler

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/sample/draw"
)

// The values of [Chooser.Method].
const (
	// ShaDow gives each seed the induced subgraph of its own neighbourhood. It is short for
	// LayoutSubgraph with Induced and Disjoint.
	ShaDow = "shadow"
	// PPR takes as a node's neighbours the K nodes with its highest personalized PageRank. The edges
	// that list them are not the graph's, and have the scores as their Weights.
	PPR = "ppr"
	// PinSAGE is PPR with the K nodes that short walks visit most, and their visits as Weights.
	PinSAGE = "pinsage"
	// HGT adds a Budget of nodes per hop and type, drawn among the layers' picks, and then every edge
	// among the nodes.
	HGT = "hgt"

	// The remaining methods take [Subgraphs] as seeds, and no layers. The subgraphs' nodes become the
	// batch's seeds, with every edge among them.

	// ClusterGCN cuts the graph into Clusters, which are the subgraphs.
	ClusterGCN = "cluster"
	// SAINTNode makes each subgraph of nodes drawn in proportion to their out-degree, or to 1 if that is 0.
	SAINTNode = "saint_node"
	// SAINTEdge makes it of the ends of edges, drawn in proportion to 1/out-degree + 1/in-degree.
	SAINTEdge = "saint_edge"
	// SAINTWalk makes it of walks from uniform roots.
	SAINTWalk = "saint_walk"
)

// Chooser chooses a batch's nodes in another way than by drawing neighbours hop by hop. A field that
// its Method does not use must be zero.
type Chooser struct {
	Method string

	// Shared has ShaDow make one subgraph for all seeds, and draw at each hop for all nodes so far, as DGL does.
	Shared bool

	Alpha   float64 // PPR: the chance of going back to the start; 0 means 0.15
	Epsilon float64 // PPR: a node passes on its rank only from so much per edge; 0 means 1e-4

	Walks    int      // PinSAGE: from each node
	Length   int      // PinSAGE: times through the Metapath; SAINTWalk: steps
	Stop     float64  // PinSAGE: the chance that a walk ends after each time through
	Metapath []string // PinSAGE: edge types that lead back to the seeds' type; may be empty if there is one
	Backward bool     // PPR, PinSAGE and SAINTWalk: follow edges from destination to source

	Budget Sizes // HGT: for each hop, by node type

	Clusters int // ClusterGCN: how many there are
	// Column, for ClusterGCN, names a node column with each node's cluster, in place of a new cut.
	Column string

	Draws int // SAINT: the nodes, edges or roots of a subgraph, drawn with replacement
	// Coverage, unless 0, has SAINT's normalization estimated first, from subgraphs that have so many
	// times the graph's nodes. A node's Weight then scales its loss, and an edge's its message.
	Coverage int
}

// Sizes has numbers by the name of a type. The name "" stands for every type that is not listed.
type Sizes map[string][]int

// Each returns the same numbers for every type.
func Each(numbers ...int) Sizes { return Sizes{"": numbers} }

// Of returns the numbers of a type.
func (s Sizes) Of(typeName string) []int {
	if own, listed := s[typeName]; listed {
		return own
	}
	return s[""]
}

// checkSizes returns an error unless each of the types has count numbers from 0 to most.
func checkSizes[T fmt.Stringer](field string, s Sizes, types []T, count, most int) error {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if name != "" && !slices.ContainsFunc(types, func(t T) bool { return t.String() == name }) {
			return fault.Invalidf("%s: unknown type %.80q; the data set has %q", field, name, types)
		}
	}
	for _, t := range types {
		numbers, where := s.Of(t.String()), field
		if t.String() != "" {
			where = fmt.Sprintf("%s of %q", field, t)
		}
		if len(numbers) != count {
			return fault.Invalidf("%s has %d numbers, but needs %d", where, len(numbers), count)
		}
		if count > 0 && (slices.Min(numbers) < 0 || slices.Max(numbers) > most) {
			return fault.Invalidf("%s is %v; each number must be from 0 to %d", where, numbers, most)
		}
	}
	return nil
}

// methods lists the fields that each method may set.
var methods = map[string]string{
	"": "", ShaDow: "shared", PPR: "alpha epsilon backward", PinSAGE: "walks length stop metapath backward", HGT: "budget",
	ClusterGCN: "clusters column", SAINTNode: "draws coverage", SAINTEdge: "draws coverage", SAINTWalk: "draws coverage length backward",
}

const (
	maxClusters = 1<<16 - 1 // the partitioner's
	maxCoverage = 1000
	maxLength   = 1 << 16
	maxVisits   = 1 << 20 // from one node
	minPushed   = 1e-9    // of Alpha × Epsilon; one node's PageRank reads up to its inverse in edges
)

func (c Chooser) takesSubgraphs() bool {
	return c.Method == ClusterGCN || c.Method == SAINTNode || c.Method == SAINTEdge || c.Method == SAINTWalk
}

func (c Chooser) check(k *draw.Kernel, seeds Seeds, hops [][]draw.Rule, o *Options) error {
	used, known := methods[c.Method]
	if !known {
		return fault.Invalidf("choose: unknown method %.80q; there are %q", c.Method, slices.Sorted(maps.Keys(methods))[1:])
	}
	for _, field := range [...]struct {
		name string
		set  bool
	}{
		{"alpha", c.Alpha != 0}, {"epsilon", c.Epsilon != 0}, {"walks", c.Walks != 0}, {"length", c.Length != 0}, {"stop", c.Stop != 0},
		{"metapath", len(c.Metapath) > 0}, {"backward", c.Backward}, {"budget", len(c.Budget) > 0}, {"clusters", c.Clusters != 0},
		{"draws", c.Draws != 0}, {"coverage", c.Coverage != 0}, {"shared", c.Shared}, {"column", c.Column != ""},
	} {
		if field.set && !slices.Contains(strings.Fields(used), field.name) {
			return fault.Invalidf("choose: the method takes no %s", field.name)
		}
	}
	var err error
	switch {
	case c.takesSubgraphs():
		err = c.checkSubgraphs(k, seeds, hops, o)
	case len(seeds.Subgraphs) > 0:
		return fault.Invalidf("subgraphs as seeds need choose, with the method cluster, saint_node, saint_edge or saint_walk")
	case c.Method == PPR || c.Method == PinSAGE:
		err = c.checkRanking(k, hops, o)
	case c.Method == HGT && o.Disjoint:
		err = fault.Invalidf("all seeds share the budget, so the trees cannot be disjoint")
	case c.Method == HGT && slices.ContainsFunc(slices.Concat(hops...), func(r draw.Rule) bool { return r.Custom != nil }):
		err = fault.Invalidf("the fan-outs cannot have a sampler of your own")
	case c.Method == HGT:
		err = checkSizes("budget, with a number for each fan-out,", c.Budget, k.Graph.NodeTypes, len(hops), k.Nodes)
	}
	if err != nil {
		return fault.Invalidf("choose %s: %w", c.Method, err)
	}
	return nil
}

func within(field string, value, least, most int) error {
	if value < least || value > most {
		return fault.Invalidf("%s is %d; it must be from %d to %d", field, value, least, most)
	}
	return nil
}

func isHomogeneous(g *graph.Graph) bool { return len(g.NodeTypes) == 1 && len(g.EdgeTypes) == 1 }

func (c Chooser) checkSubgraphs(k *draw.Kernel, seeds Seeds, hops [][]draw.Rule, o *Options) error {
	switch {
	case seeds.Split != "" || seeds.Pairs != nil || seeds.Len() > len(seeds.Subgraphs):
		return fault.Invalidf("give the numbers of subgraphs in place of seeds, pairs or a split")
	case len(hops) > 0 || o.Time != "" || o.Disjoint:
		return fault.Invalidf("the method chooses all the nodes, so it takes no fan-outs, time or disjoint")
	case c.Method == ClusterGCN:
		return within("clusters", c.Clusters, 1, maxClusters)
	case !isHomogeneous(k.Graph):
		return fault.Invalidf("the graph must have one type of node and one of edge")
	case c.Coverage != 0 && (c.Coverage < 0 || c.Coverage > maxCoverage):
		return within("coverage", c.Coverage, 0, maxCoverage)
	case c.Method == SAINTWalk && (c.Length < 1 || c.Length > maxLength):
		return within("length", c.Length, 1, maxLength)
	}
	return within("draws", c.Draws, 1, k.Seeds)
}

func (c Chooser) checkRanking(k *draw.Kernel, hops [][]draw.Rule, o *Options) error {
	for _, rule := range slices.Concat(hops...) {
		if rule.Custom != nil || rule.Replace || rule.Sampler != "" && rule.Sampler != Uniform || rule.Weight != "" && c.Method == PPR {
			return fault.Invalidf("a fan-out says how many neighbours to keep, and takes no sampler or replace; only pinsage takes a weight")
		}
		if rule.Direction == graph.Out && !o.Induced {
			return fault.Invalidf("edges are followed from source to destination; to turn that round set backward, not direction")
		}
	}
	switch {
	case o.EdgeIDs && !o.Induced:
		return fault.Invalidf("the edges are not the graph's, so they have no ids or features unless they are induced")
	case o.Causal:
		return fault.Invalidf("the edges are not the graph's, so causal has no time to go on with")
	case c.Method == PinSAGE && !(c.Stop >= 0 && c.Stop <= 1):
		return fault.Invalidf("stop is %v; a chance is between 0 and 1", c.Stop)
	case c.Method == PinSAGE && (c.Length < 1 || c.Length > maxLength):
		return within("length", c.Length, 1, maxLength)
	case c.Method == PinSAGE && (c.Walks < 1 || c.Walks > maxVisits/c.Length):
		return within("walks", c.Walks, 1, maxVisits/c.Length)
	case c.Method == PinSAGE:
		return within("the length of metapath", len(c.Metapath), 0, k.Hops)
	case !isHomogeneous(k.Graph) || o.Time != "":
		return fault.Invalidf("the method takes no time, and the graph must have one type of node and one of edge; pinsage has neither limit")
	case !(c.Alpha >= 0.001 && c.Alpha <= 1 && c.Epsilon <= 1 && c.Alpha*c.Epsilon >= minPushed):
		return fault.Invalidf("alpha is %v and epsilon %v; alpha must be from 0.001 to 1, epsilon at most 1, and their product at least %v", c.Alpha, c.Epsilon, minPushed)
	}
	return nil
}
