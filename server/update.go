package server

import "example.com/hopfeed/internal/base/fault"

var errNotLive = fault.New(fault.Conflict, "this server's graph never changes; start it with --live and --state")

func (c *call) update() error { return errNotLive }

func (c *call) compact() error { return errNotLive }

func (c *call) snapshot() error { return errNotLive }
