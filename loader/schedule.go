package loader

import (
	"context"
	"net/url"
	"strconv"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/sample/plan"
	"example.com/hopfeed/source"
)

// schedule is a loader's run on one version of the graph. It never changes.
type schedule struct {
	*plan.Plan
	source  Source
	graph   *graph.Graph
	options Options // with the Version of a live graph

	settings runSettings
	stamps   stamps
}

// newSchedule checks the options against the version of the graph that they name.
func newSchedule(ctx context.Context, src Source, g *graph.Graph, o Options) (*schedule, error) {
	if g.Live() {
		o.Version = new(g.Version())
	}
	if unwrapped, ok := src.(*source.Source); ok && g.Live() {
		var err error
		if src, err = unwrapped.At(ctx, o.Version); err != nil {
			return nil, err
		}
	}
	s := &schedule{source: src, graph: g, options: o}
	err := readGraph(src, func() (err error) {
		if s.Plan, err = plan.New(ctx, g, o.Seeds, o.Layers, o.settings()); err == nil {
			s.settings = settingsOf(g, &o, s.Seeds())
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	s.stamps = stamps{s.settings.String(), s.settings.ofRank(o.Rank).String()}
	if s.Len() == 0 {
		return s, nil
	}
	request, err := s.firstRequest()
	if err == nil {
		err = src.Check(&request)
	}
	return s, err
}

func (s *schedule) firstRequest() (source.Request, error) {
	var first plan.Step
	err := s.Step(0, 0, &first)
	return s.options.request(&first), err
}

// pin returns the schedule of an epoch. On a live graph that is for the version of the options, or
// of a position within the epoch, or else the latest.
func (l *Loader) pin(ctx context.Context, at blocks.Position) (*schedule, error) {
	last, o := l.schedule.Load(), l.options
	if !last.graph.Live() || o.Version != nil {
		return last, nil
	}
	if isWithinEpoch(at) {
		saved, _ := url.ParseQuery(at.Settings) // checkPosition reports damage
		version, _ := strconv.ParseInt(saved.Get("version"), 10, 64)
		switch {
		case at.Settings == "":
			return nil, fault.Invalidf("the position has no Settings, which hold its version of the live graph; set Options.Version")
		case saved.Get("data_set") == last.graph.Lineage():
			o.Version = &version
		}
	}
	g, err := last.graph.At(ctx, o.Version)
	if err != nil || g == last.graph {
		return last, err
	}
	next, err := newSchedule(ctx, l.source, g, o)
	if err == nil && ctx.Err() == nil {
		l.schedule.Store(next)
	}
	return next, err
}
