package server

import (
	"time"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/cluster"
)

func init() {
	routes = append(routes,
		route{method: "GET", path: "/healthz", needs: anyone, handle: (*call).healthy},
		route{method: "GET", path: "/readyz", needs: anyone, handle: (*call).ready},
		route{method: "GET", path: "/info", needs: mayRead, handle: (*call).info},
	)
}

func (c *call) healthy() error { return c.reply(map[string]string{"status": "ok"}) }

func (c *call) ready() error {
	if err := c.notReady(); err != nil {
		return err
	}
	return c.healthy()
}

func (c *call) notReady() error {
	switch {
	case c.server.draining.Err() != nil:
		return errStopping
	case !c.server.verified.Load():
		return fault.New(fault.Unavailable, "the files are being checked against their checksums")
	}
	err := c.cluster.Reachable()
	if err != nil && len(c.server.access.tokens) > 0 && c.server.access.admit(&c.http.Request.Header, mayRead) != nil {
		return fault.New(fault.Unavailable, "a part is not reachable; ask with a token to learn which")
	} else if err != nil {
		return fault.New(fault.Unavailable, "%v", err)
	}
	return nil
}

// logReady waits until every part has been reachable, or the server drains.
func (s *Server) logReady() {
	for ; s.draining.Err() == nil; cluster.Pause(s.draining, time.Second/4) {
		data, release, open := s.data.Get()
		if !open {
			return
		}
		err := data.cluster.Reachable()
		if release(); err == nil {
			s.log.Info().Msg("ready")
			return
		}
	}
}

func (c *call) info() error { return c.reply(c.summary()) }
