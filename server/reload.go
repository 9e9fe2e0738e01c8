package server

import (
	"context"
	"errors"
	"slices"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/table"
)

// Reload serves what the folder holds now, once it has passed its checksums. Requests under way
// finish on the import that they began with, and none fails. A server with peers cannot reload,
// since they would not all change at once.
func (s *Server) Reload(ctx context.Context) error {
	if len(s.config.Peers) > 0 || s.config.isGateway() {
		return fault.Invalidf("only a server without peers reloads; start a second cluster on the new import")
	}
	if s.config.Live {
		return fault.Invalidf("a live server does not reload, since its updates belong to the import that it has")
	}
	s.reloading.Lock()
	defer s.reloading.Unlock()
	if err := s.unlessTables(ctx, func(*dataSet) {}); err != nil {
		return err
	}
	data, err := s.openDataSet(ctx)
	if err != nil {
		return err
	}
	if err := s.verify(ctx, data); err != nil {
		return errors.Join(err, data.Close())
	}
	if err := s.unlessTables(ctx, func(old *dataSet) { old.replaced = true; s.data.Set(data) }); err != nil {
		return errors.Join(err, data.Close())
	}
	s.log.Info().Str("data_set", data.header).Msg("reloaded")
	return nil
}

// unlessTables calls reload while no table can change, unless a reload would lose rows, which
// belong to the import that they were made for.
func (s *Server) unlessTables(ctx context.Context, reload func(old *dataSet)) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	data, release, open := s.data.Get()
	if !open {
		return errStopping
	}
	defer release()
	infos, _ := data.imported.src.Tables(ctx) // a server that cannot list them holds none
	if s.config.State != "" || slices.ContainsFunc(infos, func(t table.Info) bool { return t.Kind != table.Column || t.Stored > 0 }) {
		return fault.New(fault.Conflict, "a server with tables or --state does not reload; checkpoint them, and restore them on the new import")
	}
	reload(data)
	return nil
}

// beginChange keeps a reload waiting until the request has been answered. It refuses to touch
// tables while another server owns those of one of this one's parts.
func (c *call) beginChange() error {
	c.server.changing.RLock()
	if c.afterReply(c.server.changing.RUnlock); c.replaced {
		return fault.New(fault.Unavailable, "the server has just moved to a new import; try again")
	}
	self := c.self
	self.Address = "this one"
	for _, part := range self.Parts {
		if err := c.cluster.CheckOneWriter(c.ctx, part, self); err != nil {
			return err
		}
	}
	return nil
}

// decodeChange is decode for a request that changes tables. It goes on if its caller hangs up, so
// that a change is not left half done.
func (c *call) decodeChange(message any) error {
	if err := c.readMessage(message); err != nil {
		return err
	}
	return c.beginChange()
}
