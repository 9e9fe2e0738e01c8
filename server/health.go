package server

import (
	"net/http"
	"net/http/pprof"

	"github.com/valyala/fasthttp/fasthttpadaptor"

	"example.com/hopfeed/internal/fault"
)

func init() {
	routes = append(routes,
		route{method: "GET", path: "/healthz", needs: anyone, handle: (*call).healthy},
		route{method: "GET", path: "/readyz", needs: anyone, handle: (*call).ready},
		route{method: "GET", path: "/info", needs: mayRead, handle: (*call).info},
		// A profile may show tokens in its stacks, or slow the server down.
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

func (c *call) info() error { return c.reply(c.summary()) }

func (c *call) profile() error {
	if !c.server.config.Pprof {
		return fault.New(fault.NotFound, "profiles are served only with --pprof")
	}
	handler := map[string]http.HandlerFunc{"profile": pprof.Profile, "trace": pprof.Trace, "symbol": pprof.Symbol}[c.wildcard]
	if handler == nil {
		handler = pprof.Index
	}
	fasthttpadaptor.NewFastHTTPHandlerFunc(handler)(c.http)
	return nil
}
