package server

import (
	"bytes"
	"cmp"
	"context"
	"runtime/pprof"
	"time"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/cluster"
)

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
	_ = c.longPoll(func(ctx context.Context) error {
		cluster.Pause(ctx, time.Duration(seconds)*time.Second)
		return nil
	})
	pprof.StopCPUProfile()
	return c.replyBytes(octetStream, out.Bytes())
}
