package server

import (
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/wire"
)

// route is an entry of the route table.
type route struct {
	method string
	// path may have one wildcard: {name} for a segment, or {name...} for all the rest.
	path   string
	needs  right
	handle func(c *call) error
	// fromPeer marks a route that other servers wait on while they hold memory. It has shares and
	// workers of its own, and must not itself wait on another server.
	fromPeer bool
	// readsFiles marks a route that is refused once a file of the data set has been truncated.
	readsFiles bool
	timeout    time.Duration // in place of --request-timeout
}

// routes is filled by the file of each group of routes.
var routes []route

// match returns what the wildcard stands for.
func (r *route) match(path string) (wildcard string, ok bool) {
	before, rest, hasWildcard := strings.Cut(r.path, "{")
	if !hasWildcard {
		return "", path == r.path
	}
	name, after, _ := strings.Cut(rest, "}")
	if wildcard, ok = strings.CutPrefix(path, before); ok {
		wildcard, ok = strings.CutSuffix(wildcard, after)
	}
	return wildcard, ok && (strings.HasSuffix(name, "...") || wildcard != "" && !strings.Contains(wildcard, "/"))
}

// findRoute returns the route of a request. Where there is none, it returns one that says so, to
// those who may read.
func findRoute(method, path string) (found *route, wildcard string) {
	if method == fasthttp.MethodHead {
		method = fasthttp.MethodGet
	}
	var allowed []string
	for i := range routes {
		if wildcard, ok := routes[i].match(path); ok && routes[i].method == method {
			return &routes[i], wildcard
		} else if ok {
			allowed = append(allowed, routes[i].method)
		}
	}
	return &route{path: "other", needs: mayRead, handle: func(c *call) error {
		if len(allowed) == 0 {
			return fault.New(fault.NotFound, "there is no route %.100q", path)
		}
		c.http.Response.Header.Set(fasthttp.HeaderAllow, strings.Join(allowed, ", "))
		return fault.New(wire.MethodNotAllowed, "%.100q takes %s, not %.20q", path, strings.Join(allowed, " or "), method)
	}}, ""
}
