package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"strings"
	"time"
)

// Options are those of client.Options, which documents them, that concern the servers.
type Options struct {
	Token             string
	TLS               *tls.Config
	Patience, Timeout time.Duration

	NoMap    bool
	MapParts []int
	Dir      string

	// Dial, if set, makes the connections.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Following ends a call at any server with another import, for a caller that then moves on.
	Following bool
	// OnChange, if set, is told when a server starts to answer, with nil, and when it stops.
	OnChange func(address string, err error)
}

const (
	// DefaultPatience rides out the restart of a server.
	DefaultPatience        = time.Minute
	defaultConnectPatience = 10 * time.Second
	defaultTimeout         = 2 * time.Minute
)

func (o *Options) patience() time.Duration { return cmp.Or(o.Patience, DefaultPatience) }

// IsURL reports whether target names servers and not a folder.
func IsURL(target string) bool {
	return strings.HasPrefix(target, "http://") || strings.HasPrefix(target, "https://")
}
