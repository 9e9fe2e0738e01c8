package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/source"
)

type liveFlags struct {
	Updates     float64 `placeholder:"RATE" help:"Meanwhile add this many random edges a second to the first edge type. They stay in the server's graph."`
	UpdateEdges int     `default:"1000" placeholder:"N" help:"Edges in each of those updates."`
	Latest      bool    `help:"Ask for each batch at the latest version, as an online service does, and not at that of its epoch."`
}

// updateResult is what a stream of updates has achieved.
type updateResult struct {
	EdgesPerSecond float64     `json:"edges_per_second"`
	Latency        percentiles `json:"latency_ms"` // until an update is acknowledged
}

// stream sends updates at a steady rate, one at a time.
type stream struct {
	*command
	source *source.Source
	edges  *graph.EdgeType
	ends   [2][]uint32 // rows to draw sources and destinations from
	random *rand.Rand

	sent    int64 // edges
	elapsed time.Duration
	latency *hdrhistogram.Histogram
}

func (c *command) newStream(ctx context.Context, src *source.Source) (*stream, error) {
	g := src.Graph()
	if !g.Live() || len(g.EdgeTypes) == 0 {
		return nil, errors.New("--updates needs the URL of a server that runs with --live, and a graph with edges")
	}
	s := &stream{command: c, source: src, edges: g.EdgeTypes[0], random: rand.New(rand.NewPCG(c.Seed, uint64(g.Version()))), latency: newHistogram()}
	for end, direction := range []graph.Direction{graph.Out, graph.In} {
		degrees, err := s.edges.DegreesContext(ctx, direction)
		if err != nil {
			return nil, err
		}
		if s.ends[end] = byDegree(degrees); len(s.ends[end]) == 0 {
			return nil, errors.New("--updates draws the ends of new edges by degree, and the first edge type has no edges")
		}
	}
	return s, nil
}

// byDegree lists rows about as often as they have edges, so that hubs gain the most.
func byDegree(degrees []uint32) (rows []uint32) {
	const most = 1 << 22
	var total, sum int64
	for _, degree := range degrees {
		total += int64(degree)
	}
	step := total/most + 1
	for row, degree := range degrees {
		for sum += int64(degree); sum >= step; sum -= step {
			rows = append(rows, uint32(row))
		}
	}
	return rows
}

func (s *stream) next() *graph.Update {
	update := graph.EdgeUpdate{Type: s.edges.Name, NewRows: graph.NewRows{Text: map[string][]string{}}}
	draw := func(from []uint32) []uint32 {
		rows := make([]uint32, s.UpdateEdges)
		for i := range rows {
			rows[i] = from[s.random.IntN(len(from))]
		}
		return rows
	}
	s.edges.Src.AppendIDs(&update.Src, draw(s.ends[0]))
	s.edges.Dst.AppendIDs(&update.Dst, draw(s.ends[1]))
	for _, c := range s.edges.Columns {
		values, value := s.UpdateEdges*c.RowBytes()/c.DType.Size(), int64(1)
		if c.Classes != nil || c.Kind == graph.Text {
			update.Text[c.Name] = make([]string, values)
			continue
		} else if c.Kind == graph.Dates || c.Name == s.Time && c.DType.Size() == 8 {
			value = time.Now().Unix()
		}
		rows := blocks.TensorOf(slices.Repeat([]int64{value}, values), append([]int{s.UpdateEdges}, c.Shape...)...)
		update.Columns = append(update.Columns, blocks.Column{Name: c.Name, Tensor: rows})
	}
	return &graph.Update{Edges: []graph.EdgeUpdate{update}}
}

// run returns only with an error, which may be that of ctx.
func (s *stream) run(ctx context.Context) error {
	began := time.Now()
	defer func() { s.elapsed = time.Since(began) }()
	for ; ; s.sent += int64(s.UpdateEdges) {
		update := s.next()
		sleep(ctx, time.Duration(float64(s.sent)/s.Updates*float64(time.Second))-time.Since(began))
		sent := time.Now()
		if _, err := s.source.Update(ctx, update); err != nil {
			return err
		}
		record(s.latency, time.Since(sent))
	}
}

func (s *stream) result() *updateResult {
	if s == nil {
		return nil
	}
	return &updateResult{float64(s.sent) / max(s.elapsed.Seconds(), 1e-9), percentilesOf(s.latency)}
}

// online lets the loader's workers time whole requests for the latest version.
type online struct{ bare }

func (o online) Expand(ctx context.Context, request *source.Request, batch *blocks.Batch) error {
	latest := *request
	latest.Version = nil
	sampled, err := o.Sample(ctx, &latest)
	if err == nil {
		batch.NodeSets, sampled.NodeSets = sampled.NodeSets, batch.NodeSets
		batch.Blocks, sampled.Blocks = sampled.Blocks, batch.Blocks
		batch.Subgraph, sampled.Subgraph = sampled.Subgraph, batch.Subgraph
		sampled.Release()
	}
	return err
}
