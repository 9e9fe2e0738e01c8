package server

import (
	"strconv"
	"sync"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/summary"
	"example.com/hopfeed/internal/net/epochs"
	"example.com/hopfeed/internal/net/peer"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/source"
)

// view is one version of a data set, with what the server remembers about it.
type view struct {
	src     *source.Source
	owner   peer.Owner
	graph   *graph.Graph
	summary func() *summary.Summary
	plans   epochs.Plans
	streams *epochs.Streams
}

func (s *Server) newView(src *source.Source, owner peer.Owner, streams *epochs.Streams) *view {
	g := src.Graph()
	return &view{
		src: src, owner: owner, graph: g, plans: epochs.Plans{Graph: g, MaxSeeds: s.config.MaxSeeds},
		streams: streams,
		summary: sync.OnceValue(func() *summary.Summary {
			described := summary.Of(g)
			_ = described.AddDegrees(g) // they are left out where the lists are elsewhere
			return described
		}),
	}
}

// pin moves the call to a version, or with nil to the latest, until its reply has been sent.
// lasting says that more requests for that version are to come.
func (c *call) pin(version *int64, lasting bool) (err error) {
	switch own := c.graph.Version(); {
	case version != nil && *version < 0:
		err = fault.Invalidf("version is %d; versions count from 0", *version)
	case c.live != nil:
		err = c.pinLive(version, lasting)
	case version == nil || *version == own:
	case *version < own:
		err = fault.New(fault.Gone, "version %d is gone: this server's data set is version %d", *version, own)
	default:
		err = fault.Invalidf("there is no version %d: this server's data set is version %d, and without --live it stays so", *version, own)
	}
	if err == nil {
		c.http.Response.Header.Set(wire.VersionHeader, strconv.FormatInt(c.graph.Version(), 10))
	}
	return err
}

// pinByQuery is pin for a route without a body.
func (c *call) pinByQuery() error {
	if !c.http.QueryArgs().Has("version") {
		return c.pin(nil, false)
	}
	text := string(c.http.QueryArgs().Peek("version"))
	version, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return fault.Invalidf("version: %.40q is not an integer", text)
	}
	return c.pin(&version, true)
}

// decodeAt is decode for a message that names its version.
func (c *call) decodeAt(message any, version **int64) error {
	if err := c.decode(message); err != nil {
		return err
	}
	return c.pin(*version, false)
}

// decodeSample is decodeAt for the one message whose reading may need its version.
func (c *call) decodeSample() (*wire.Sample, error) {
	request := &wire.Sample{Graph: c.graph}
	request.Pin = func(version *int64) (*graph.Graph, error) {
		err := c.pin(version, request.Epoch != nil)
		return c.graph, err
	}
	return request, c.decode(request)
}
