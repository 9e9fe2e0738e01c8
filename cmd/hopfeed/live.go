package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"example.com/hopfeed/internal/cli/settings"
	"example.com/hopfeed/internal/net/cluster"
	"example.com/hopfeed/internal/net/wire"
)

// longCall bounds a compaction or a snapshot, whose time grows with the graph.
const longCall = 24 * time.Hour

// liveServers is the arguments of a command for servers that run with --live.
type liveServers struct {
	URL             string `arg:"" help:"The address of a server that runs with --live."`
	settings.Access `group:"Access"`
}

func (l *liveServers) use(ctx context.Context, use func(*cluster.Cluster) error) error {
	if info, err := os.Stat(l.URL); err == nil && info.IsDir() {
		return fmt.Errorf("%[1]s is a folder, but this command takes the address of a server, such as: hopfeed serve %[1]s --state STATE --live", l.URL)
	}
	return useServers(ctx, l.URL, &l.Access, func(servers *cluster.Cluster) error {
		if !servers.Live() {
			return fmt.Errorf("%s does not run with --live, so its graph never changes", l.URL)
		}
		return use(servers)
	})
}

// useServers connects without fetching the graph.
func useServers(ctx context.Context, address string, access *settings.Access, use func(*cluster.Cluster) error) error {
	o, err := access.Options()
	if err != nil {
		return err
	}
	servers, err := cluster.Meet(ctx, address, cluster.Options{Token: o.Token, TLS: o.TLS, Patience: o.Patience})
	if err != nil {
		return err
	}
	return errors.Join(use(servers), servers.Close())
}

type compactCommand struct{ liveServers }

// Run takes the servers in turn, so that the others serve at full speed meanwhile.
func (c *compactCommand) Run(ctx context.Context) error {
	return c.use(ctx, func(servers *cluster.Cluster) (failed error) {
		for _, address := range servers.Addresses() {
			var state wire.Live
			if err := servers.Do(ctx, &cluster.Call{Part: cluster.AnyPart, Address: address, Path: "/compact", Reply: &state, Timeout: longCall}); err != nil {
				failed = errors.Join(failed, err)
			} else {
				fmt.Printf("%s: compacted up to version %d\n", address, state.Compacted)
			}
		}
		return failed
	})
}
