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
	path     string
	needs    right
	handle   func(c *call) error
	fromPeer bool // see admission.Ticket
	// readsFiles marks a route that is refused once a file of the data set has been truncated.
	readsFiles bool
	// forwarded marks a route that a gateway to a live graph hands to a server.
	forwarded bool
	// whileBehind marks one that answers even if the latest version at hand may be far from the topic's.
	whileBehind bool
	timeout     time.Duration // in place of --request-timeout
}

// routes is every route that the server has. Package openapi describes the same ones.
var routes = []route{
	{method: "POST", path: "/sample", needs: mayRead, handle: (*call).sample, readsFiles: true, forwarded: true},
	{method: "POST", path: "/walk", needs: mayRead, handle: (*call).walk, readsFiles: true, forwarded: true},
	{method: "POST", path: "/plan", needs: mayRead, handle: (*call).planStep},
	{method: "POST", path: "/cache", needs: mayWrite, handle: (*call).warmCache, readsFiles: true, forwarded: true},
	{method: "GET", path: "/shared", needs: mayRead, handle: (*call).loanAddress},

	{method: "POST", path: "/update", needs: mayWrite, handle: (*call).update, readsFiles: true},
	{method: "POST", path: "/compact", needs: mayWrite, handle: whenLive((*call).compact), readsFiles: true, timeout: time.Hour},
	{method: "GET", path: "/snapshot", needs: mayRead, handle: whenLive((*call).snapshot), readsFiles: true, timeout: time.Hour},

	{method: "POST", path: "/peer/pick", needs: mayRead, handle: (*call).pick, readsFiles: true, fromPeer: true},
	{method: "POST", path: "/peer/rows", needs: mayRead, handle: (*call).rows, readsFiles: true, fromPeer: true},
	{method: "POST", path: "/peer/announce", needs: mayRead, handle: (*call).announce, readsFiles: true, fromPeer: true},
	{method: "POST", path: "/peer/table", needs: mayRead, handle: (*call).partTable, fromPeer: true},
	{method: "GET", path: "/cluster", needs: mayRead, handle: (*call).describeCluster},
	{method: "GET", path: "/files/{path...}", needs: mayRead, handle: (*call).file, readsFiles: true, timeout: time.Hour},
	{method: "GET", path: "/outline/{path...}", needs: mayRead, handle: (*call).outline, readsFiles: true, forwarded: true, timeout: time.Hour},

	{method: "POST", path: "/pull", needs: mayRead, handle: (*call).pull, readsFiles: true, forwarded: true},
	{method: "POST", path: "/text", needs: mayRead, handle: (*call).text, readsFiles: true, forwarded: true},
	{method: "POST", path: "/push", needs: mayWrite, handle: (*call).push},
	{method: "POST", path: "/changes", needs: mayRead, handle: (*call).changes, forwarded: true},
	{method: "POST", path: "/owned", needs: mayRead, handle: (*call).owned, forwarded: true},
	{method: "GET", path: "/tables", needs: mayRead, handle: (*call).listTables},
	// The wildcard takes slashes, so that a name that is a path is refused as such.
	{method: "GET", path: "/tables/{name...}", needs: mayRead, handle: named((*call).describeTable)},
	{method: "PUT", path: "/tables/{name...}", needs: mayWrite, handle: named((*call).createTable)},
	{method: "PATCH", path: "/tables/{name...}", needs: mayWrite, handle: named((*call).setRate)},
	{method: "DELETE", path: "/tables/{name...}", needs: mayWrite, handle: named((*call).dropTable)},

	{method: "GET", path: "/hosts", needs: mayRead, handle: (*call).listHosts},
	{method: "GET", path: "/hosts/{name}", needs: mayRead, handle: (*call).describeHost},
	{method: "PUT", path: "/hosts/{name}", needs: mayWrite, handle: (*call).createHost},
	{method: "DELETE", path: "/hosts/{name}", needs: mayWrite, handle: (*call).removeHost},
	{method: "POST", path: "/host/get", needs: mayRead, handle: (*call).getEntries},
	{method: "POST", path: "/host/put", needs: mayWrite, handle: (*call).putEntries},
	{method: "POST", path: "/host/delete", needs: mayWrite, handle: (*call).deleteEntries},

	{method: "GET", path: "/healthz", needs: anyone, handle: (*call).healthy},
	{method: "GET", path: "/readyz", needs: anyone, handle: (*call).ready},
	{method: "GET", path: "/", needs: mayRead, handle: (*call).statusPage},
	{method: "GET", path: "/info", needs: mayRead, handle: (*call).info, forwarded: true, whileBehind: true},
	{method: "GET", path: "/metrics", needs: mayRead, handle: (*call).exposeMetrics},
	{method: "GET", path: "/openapi.json", needs: mayRead, handle: (*call).openAPI},
	// A profile slows the server down, so it is not for every reader.
	{method: "GET", path: "/debug/pprof/{profile...}", needs: mayWrite, handle: (*call).profile},
}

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
