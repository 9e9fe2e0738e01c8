package partition

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"example.com/hopfeed/graph"
)

// Summary says how good a cut is. An edge counts for the part of its destination, and an
// undirected one once for each end.
type Summary struct {
	Edges    int64      `json:"edges"`
	CutEdges int64      `json:"cut_edges"`
	Cut      float64    `json:"cut"` // CutEdges over Edges
	Parts    []PartSize `json:"parts"`
}

// PartSize is what one part owns.
type PartSize struct {
	Nodes int64 `json:"nodes"`
	Edges int64 `json:"edges"`
	Seeds int64 `json:"seeds"`
}

// Summarize measures an assignment of a graph that is open whole.
func Summarize(g *graph.Graph, a Assignment, seeds []*graph.Split) Summary {
	s := Summary{Parts: make([]PartSize, a.Parts)}
	for _, part := range a.Owners {
		s.Parts[part].Nodes++
	}
	owners := byType(g, a.Owners)
	for _, t := range g.EdgeTypes {
		sources := owners[t.Src.Index]
		for row, part := range owners[t.Dst.Index] {
			neighbors := lists{t, graph.In}.of(uint32(row))
			s.Edges += int64(len(neighbors))
			s.Parts[part].Edges += int64(len(neighbors))
			for _, neighbor := range neighbors {
				if sources[neighbor] != part {
					s.CutEdges++
				}
			}
		}
	}
	for _, split := range seeds {
		t, rows := seedRows(split)
		for _, row := range rows {
			s.Parts[owners[t.Index][row]].Seeds++
		}
	}
	s.Cut = float64(s.CutEdges) / float64(max(s.Edges, 1))
	return s
}

// Print writes the cut, each part's size, and how far the largest is above the mean.
func (s Summary) Print(out io.Writer) error {
	fmt.Fprintf(out, "%.2f%% of edges are cut (%s of %s)\n", 100*s.Cut, humanize.Comma(s.CutEdges), humanize.Comma(s.Edges))
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "part\tnodes\tedges\tseeds\t")
	var total, most [3]int64
	for part, size := range s.Parts {
		fmt.Fprintf(table, "\n%d\t", part)
		for i, amount := range [...]int64{size.Nodes, size.Edges, size.Seeds} {
			fmt.Fprintf(table, "%s\t", humanize.Comma(amount))
			total[i], most[i] = total[i]+amount, max(most[i], amount)
		}
	}
	fmt.Fprint(table, "\nlargest/mean\t")
	for i := range total {
		fmt.Fprintf(table, "%.2f\t", float64(most[i])*float64(len(s.Parts))/float64(max(total[i], 1)))
	}
	fmt.Fprintln(table)
	return table.Flush()
}
