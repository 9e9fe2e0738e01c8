package admission

import (
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/sample/compiled"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/sampler"
)

// What a batch takes without its rows.
const (
	bytesPerNode = 16
	BytesPerEdge = 12
)

// Estimate guesses the size of a batch with count of the seeds, erring high: it takes every pick
// for a new node. Only hubs and custom samplers make it too low; see [Ticket.Draw].
func Estimate(request *compiled.Request, all sampler.Seeds, count int) int64 {
	seeds, allNodes := float64(count), 0.0
	if all.Pairs != nil {
		seeds *= 2 + float64(request.Negatives.Count) + float64(all.Pairs.Candidates.Len())/float64(max(all.Len(), 1))
	}
	for _, t := range request.Graph.NodeTypes {
		allNodes += float64(t.Count)
	}
	if c := &request.Choose; len(all.Subgraphs) > 0 && c.Method == sampler.ClusterGCN {
		seeds = min(seeds*allNodes/float64(c.Clusters), allNodes)
	} else if len(all.Subgraphs) > 0 {
		seeds = min(seeds*float64(c.Draws)*float64(1+max(c.Length, 1)), allNodes)
	}
	nodes, edges := seeds, 0.0
	for _, rules := range request.Hops {
		picks := 0.0
		for i := range rules {
			picks += nodes * PicksPerNode(request.Graph, &rules[i])
		}
		if nodes, edges = nodes+picks, edges+picks; request.Time == "" && !request.Disjoint {
			nodes = min(nodes, allNodes+seeds)
		}
		nodes = min(nodes, 1<<40)
	}
	if s := request.Shape; s != nil {
		seeds, nodes, edges = float64(compiled.Sum(s.Nodes[0])), float64(compiled.Sum(s.Nodes[len(s.Nodes)-1])), 0
		for _, sizes := range s.Edges {
			edges += float64(compiled.Sum(sizes))
		}
	}
	return int64(min(nodes*(bytesPerNode+widestRow(request.Features))+seeds*widestRow(request.Labels)+edges*(BytesPerEdge+widestRow(request.EdgeFeatures)), 1<<60))
}

// widestRow returns the most bytes that a node or an edge of any one type has in some columns,
// which come type by type.
func widestRow(columns []*graph.Column) (widest float64) {
	row := 0.0
	for i, column := range columns {
		if i > 0 && (column.Nodes != columns[i-1].Nodes || column.Edges != columns[i-1].Edges) {
			row = 0
		}
		row += float64(column.RowBytes())
		widest = max(widest, row)
	}
	return widest
}

// PicksPerNode guesses how many edges a rule draws for each node.
func PicksPerNode(g *graph.Graph, rule *draw.Rule) float64 {
	t := g.EdgeTypes[rule.EdgeType]
	owners, _ := t.Ends(rule.Direction)
	// Sampling reaches nodes in proportion to their degree, so it sees more than the mean.
	typical := 4 * float64(t.Count) / float64(max(owners.Count, 1))
	switch k := float64(rule.K); {
	case k < 0:
		return typical
	case rule.Replace:
		return k
	default:
		return min(k, typical)
	}
}
