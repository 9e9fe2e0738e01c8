package admission

import (
	"slices"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

// What a batch takes without its rows.
const (
	bytesPerNode = 16
	BytesPerEdge = 12
)

// Estimate guesses the size of a batch with count seeds, erring high: it takes every pick for a
// new node. Only hubs and custom samplers make it too low; see [Ticket.Draw].
func Estimate(g *graph.Graph, request *source.Request, count int) int64 {
	seeds := float64(count)
	if pairs := request.Seeds.Pairs; pairs != nil {
		seeds *= 2 + float64(max(request.Sampling.Negatives.Count, 0)) + float64(pairs.Candidates.Len())/float64(max(request.Seeds.Len(), 1))
	}
	var allNodes, nodeRow, labelRow, edgeRow float64
	for _, t := range g.NodeTypes {
		allNodes += float64(t.Count)
		nodeRow, labelRow = max(nodeRow, rowBytes(t.Columns, request.Features)), max(labelRow, rowBytes(t.Columns, request.Labels))
	}
	for _, t := range g.EdgeTypes {
		edgeRow = max(edgeRow, rowBytes(t.Columns, request.EdgeFeatures))
	}
	nodes, edges := seeds, 0.0
	for _, layer := range request.Layers {
		picks := 0.0
		for _, t := range g.EdgeTypes {
			picks += nodes * PicksPerNode(t, layer)
		}
		if nodes, edges = nodes+picks, edges+picks; request.Sampling.Time == "" && !request.Sampling.Disjoint {
			nodes = min(nodes, allNodes+seeds)
		}
		nodes = min(nodes, 1<<40)
	}
	return int64(min(nodes*(bytesPerNode+nodeRow)+seeds*labelRow+edges*(BytesPerEdge+edgeRow), 1<<60))
}

func rowBytes(columns []*graph.Column, names []string) (total float64) {
	for _, column := range columns {
		if slices.ContainsFunc(names, column.Called) {
			total += float64(column.RowBytes())
		}
	}
	return total
}

// PicksPerNode guesses how many edges of a type a layer draws for each node.
func PicksPerNode(t *graph.EdgeType, layer sampler.Layer) float64 {
	if byType, ok := layer.(sampler.ByType); ok {
		if layer = byType.Types[t.Name]; layer == nil {
			layer = byType.Default
		}
	}
	fanout, _ := layer.(sampler.Fanout)
	owners, _ := t.Ends(fanout.Direction & 1)
	// Sampling reaches nodes in proportion to their degree, so it sees more than the mean.
	typical := 4 * float64(t.Count) / float64(max(owners.Count, 1))
	switch k := float64(fanout.K); {
	case k < 0:
		return typical
	case fanout.Replace:
		return k
	default:
		return min(k, typical)
	}
}
