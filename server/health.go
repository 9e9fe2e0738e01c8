package server

import (
	"cmp"
	"slices"
	"time"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/cluster"
	"example.com/hopfeed/internal/tables/store"
)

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
	err := cmp.Or(c.checkFiles(), c.cluster.Reachable(), c.cluster.CheckMutable(c.self, c.pristineColumns()))
	if c.live != nil {
		status := c.live.Status()
		err = cmp.Or(status.Broken, status.Behind, err)
	}
	if err != nil && len(c.server.access.tokens) > 0 && c.server.access.admit(&c.http.Request.Header, mayRead) != nil {
		return fault.New(fault.Unavailable, "a part is unreachable, damaged or behind; ask with a token to learn which")
	} else if err != nil {
		return fault.New(fault.Unavailable, "%v", err)
	}
	return nil
}

// pristineColumns lists the mutable columns that are as imported on some part of this server's.
func (c *call) pristineColumns() (columns []string) {
	for _, column := range c.self.Mutable {
		if slices.ContainsFunc(c.self.Parts, func(part int) bool {
			var reply store.Reply
			return c.owner.Table(c.ctx, part, &store.Call{Verb: store.VerbList, Table: column}, &reply) == nil && reply.Pristine
		}) {
			columns = append(columns, column)
		}
	}
	return columns
}

// watch logs when every part has become reachable, and looks for truncated files until the server
// drains. Reads do not always notice: what is lost from a file's last page reads as zeros.
func (s *Server) watch() {
	for ready := false; s.draining.Err() == nil; cluster.Pause(s.draining, time.Second/2) {
		data, release, open := s.data.Get()
		if !open {
			return
		}
		if !ready && data.cluster.Reachable() == nil && (data.live == nil || data.live.Status().Behind == nil) {
			ready = true
			s.log.Info().Msg("ready")
		}
		if data.damage.Load() == nil && data.checkFiles() != nil {
			s.log.Error().Err(data.checkFiles()).Msg("no longer ready")
		}
		release()
	}
}
