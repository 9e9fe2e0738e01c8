package cluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/net/wire"
)

const maxManifestBytes = 256 << 20

// Discover finds the servers and opens their graph. The caller closes both, or hands both to
// source.NewInCluster.
func Discover(ctx context.Context, address string, o Options) (*Cluster, error) {
	c, err := Meet(ctx, address, o)
	if err != nil {
		return nil, err
	}
	if _, err := c.Open(ctx, nil); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Meet is Discover without the graph, for a caller that makes its calls itself.
func Meet(ctx context.Context, address string, o Options) (*Cluster, error) {
	c, err := newCluster(strings.Split(address, ","), o)
	if err != nil {
		return nil, err
	}
	if err := c.meet(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// meet asks the given servers in turn until one describes the cluster.
func (c *Cluster) meet(ctx context.Context) error {
	patient, cancel := context.WithTimeout(ctx, cmp.Or(c.options.Patience, defaultConnectPatience))
	defer cancel()
	for backoff := firstBackoff; patient.Err() == nil; backoff = min(2*backoff, maxBackoff) {
		hopeless := true
		for i, m := range c.members {
			timeout := probeTimeout
			if others := len(c.members) - i - 1; others > 0 { // a frozen server must leave them time
				timeout = fractionOfDeadline(patient, others+2, probeTimeout)
			}
			var reply wire.Cluster
			result := m.describe(patient, "/cluster", &reply, timeout)
			if result.err == nil {
				return c.adopt(ctx, m, &reply)
			}
			if patient.Err() == nil {
				m.markDown(result.err)
			}
			hopeless = hopeless && (isFinal(result.err) || result.final())
		}
		if hopeless {
			break
		}
		Pause(patient, backoff)
	}
	err := c.unavailable(&Call{Part: AnyPart}, nil)
	if ctx.Err() != nil {
		return fault.New(fault.Unavailable, "%s: %w", err.Error(), context.Cause(ctx))
	}
	return err
}

// adopt takes over a server's view of its cluster.
func (c *Cluster) adopt(ctx context.Context, entry *member, view *wire.Cluster) error {
	c.dataSet, c.live = wire.DataSet(view.Fingerprint, view.Assignment), view.Live
	entry.markUp(view.Self)
	listed := false
	for _, peer := range view.Peers {
		m, err := c.add(seenFrom(entry, peer.Address))
		if err != nil {
			return err
		}
		if listed = listed || m == entry; peer.Healthy && errors.Is(m.snapshot().err, errUnheard) {
			m.markUp(peer)
		}
	}
	entry.mayBeBalancer = len(view.Peers) > 0 && !listed
	// Peers that have only just started may be on this host, and then their parts can be mapped.
	brief, cancel := context.WithTimeout(ctx, fractionOfDeadline(ctx, 4, watchInterval/2))
	defer cancel()
	awaitProbes(brief, c.members, func(s memberState) bool { return s.err != nil })
	return nil
}

// seenFrom returns a peer's address as a client of entry must use it. A peer that entry reaches on
// loopback is on entry's host.
func seenFrom(entry *member, address string) string {
	peer, err := url.Parse(address)
	host, _, _ := net.SplitHostPort(entry.hostPort)
	if err != nil || !isLoopback(peer.Hostname()) || isLoopback(host) {
		return address
	}
	peer.Host = net.JoinHostPort(host, peer.Port())
	return peer.String()
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func (c *Cluster) openGraph(ctx context.Context) error {
	var text []byte
	err := c.Do(ctx, &Call{Part: AnyPart, Method: "GET", Path: "/files/" + format.ManifestName, Reply: func(body io.Reader, _ int64) (err error) {
		text, err = io.ReadAll(io.LimitReader(body, maxManifestBytes))
		return err
	}})
	if err != nil {
		return err
	}
	manifest, err := format.Parse(text)
	if err != nil {
		return fault.New(fault.Corrupt, "the servers' manifest: %w", err)
	}
	remote := format.Location{Manifest: text, Fetch: func(path string, size int64, checksum string) ([]byte, error) {
		return c.fetch(ctx, format.File{Path: path, Size: size, Checksum: checksum})
	}}
	defer func() { ctx = c.life }() // for the files that are first needed later

	if c.options.Dir != "" && !holdsManifest(c.options.Dir, text) {
		return fault.New(fault.Mismatch, "%s is not a copy of the servers' data set, %s", c.options.Dir, c.dataSet)
	}
	if local := c.locate(remote, manifest); local.Shared != "" {
		// The files may be another user's, or a new import may have replaced them just now.
		if c.graph, err = graph.OpenAt(local); err == nil && holdsManifest(local.Shared, text) {
			return nil
		} else if err == nil {
			_ = c.graph.Close()
		}
	}
	c.graph, err = graph.OpenAt(remote)
	return err
}

// locate adds the folders that can be mapped.
func (c *Cluster) locate(at format.Location, manifest *format.Manifest) format.Location {
	o := &c.options
	if o.NoMap {
		return at
	}
	at.Parts = map[int]string{}
	offer := func(dir string, part int) {
		if at.Shared = cmp.Or(at.Shared, dir); o.MapParts == nil || slices.Contains(o.MapParts, part) {
			at.Parts[part] = cmp.Or(at.Parts[part], dir)
		}
	}
	if o.Dir != "" {
		at.Shared = o.Dir
		for _, file := range manifest.Files() {
			if _, err := os.Stat(filepath.Join(o.Dir, file.Path)); err == nil && file.Part() >= 0 {
				offer(o.Dir, file.Part())
			}
		}
	}
	// The same path on another host may be a network file system, which is slower than a server.
	host, _ := os.Hostname()
	for _, m := range c.Members() {
		if m.Host == host && m.Dir != "" && holdsManifest(m.Dir, at.Manifest) {
			for _, part := range m.Parts {
				offer(m.Dir, part)
			}
		}
	}
	return at
}

func holdsManifest(dir string, manifest []byte) bool {
	found, _ := os.ReadFile(filepath.Join(dir, format.ManifestName))
	return bytes.Equal(found, manifest)
}

func (c *Cluster) fetch(ctx context.Context, file format.File) (data []byte, err error) {
	path := (&url.URL{Path: "/files/" + file.Path}).EscapedPath()
	err = c.Do(ctx, &Call{Part: file.Part(), Method: "GET", Path: path, Timeout: time.Hour, Reply: func(body io.Reader, size int64) error {
		if size >= 0 && size != file.Size {
			return fault.New(fault.Corrupt, "the server has %d bytes, but the manifest says %d", size, file.Size)
		}
		data = rawslice.Resize(data, int(file.Size))
		_, err := io.ReadFull(body, data)
		return err
	}})
	if err != nil {
		return nil, fmt.Errorf("fetch %s: %w", file.Path, err)
	}
	if sum := format.Checksum(xxh3.Hash(data)); sum != file.Checksum {
		return nil, fault.New(fault.Corrupt, "the servers' %s has the checksum %s, but the manifest says %s", file.Path, sum, file.Checksum)
	}
	return data, nil
}
