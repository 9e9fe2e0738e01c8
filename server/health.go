package server

import (
	"bytes"
	"cmp"
	"context"
	"runtime/pprof"
	"time"

	"example.com/hopfeed/internal/cluster"
	"example.com/hopfeed/internal/fault"
)

func init() {
	routes = append(routes,
		route{method: "GET", path: "/healthz", needs: anyone, handle: (*call).healthy},
		route{method: "GET", path: "/readyz", needs: anyone, handle: (*call).ready},
		route{method: "GET", path: "/info", needs: mayRead, handle: (*call).info},
		// A profile slows the server down, so it is not for every reader.
		route{method: "GET", path: "/debug/pprof/{profile...}", needs: mayWrite, handle: (*call).profile},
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

// profile serves what go tool pprof asks for. Package net/http/pprof would, but importing it also
// opens the profiles on the default mux of any program that imports this one.
func (c *call) profile() error {
	if !c.server.config.Pprof {
		return fault.New(fault.NotFound, "profiles are served only with --pprof")
	}
	var out bytes.Buffer
	query := c.http.QueryArgs()
	if kept := pprof.Lookup(c.wildcard); kept != nil {
		if err := kept.WriteTo(&out, query.GetUintOrZero("debug")); err != nil {
			return err
		}
		return c.replyBytes(octetStream, out.Bytes())
	}
	if c.wildcard != "profile" {
		return fault.New(fault.NotFound, "there is no profile %.40q; try profile (of the CPU), heap, allocs or goroutine", c.wildcard)
	}
	if err := pprof.StartCPUProfile(&out); err != nil {
		return fault.New(fault.Conflict, "%w", err)
	}
	seconds := min(cmp.Or(query.GetUintOrZero("seconds"), 30), int(c.server.config.RequestTimeout.Seconds()/2))
	recording, cancel := context.WithTimeout(c.server.draining, time.Duration(seconds)*time.Second)
	defer cancel()
	<-recording.Done()
	pprof.StopCPUProfile()
	return c.replyBytes(octetStream, out.Bytes())
}
