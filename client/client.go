// Package client connects to hopfeed servers.
//
// [Connect] needs the address of any one server, learns the others from it, and returns the same
// [source.Source] that a folder opened in process gives, with the same batches. Servers sample;
// feature rows come straight from their owners, or from the mapped files if those are on this
// host.
//
// No call hangs. A failed call is tried again, on a replica if there is one, for
// [Options.Patience]; after that, the error names the part and its address. A call whose server
// stops answering goes to a replica as well, within its context's deadline.
//
// A source stays with the import that it first saw, and refuses a server that has another. A
// service that should move on to a new import uses [Follow].
//
// Servers that run with --live take [source.Source.Update]. A client maps none of their files. Its
// requests read the latest version, which has all its own updates, unless they name another.
package client

import (
	"context"
	"crypto/tls"
	"errors"
	"time"

	"example.com/hopfeed/internal/dataset/mirror"
	"example.com/hopfeed/internal/net/cluster"
	"example.com/hopfeed/internal/net/peer"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
)

// Options configures a connection. The zero value is fine.
type Options struct {
	// Token is the bearer token. If it is empty, it comes from the variable HOPFEED_TOKEN, or
	// from the file that HOPFEED_TOKEN_FILE names.
	Token string
	// TLS applies to https addresses. If it is nil, it comes from the files that HOPFEED_TLS_CA,
	// HOPFEED_CLIENT_CERT and HOPFEED_CLIENT_KEY name. With either, a bare host:port means https.
	TLS *tls.Config

	// Patience is how long a failing call is tried again. The default is a minute, which rides out
	// a restart, but 10 seconds for connecting.
	Patience time.Duration
	// Timeout bounds one try at a server that is alive. The default is 2 minutes.
	Timeout time.Duration

	NoMap    bool   // never map files or share memory, even on the servers' host
	MapParts []int  // map no parts but these
	Dir      string // a copy of the data set to map, where the servers' own path does not lead to one

	// SampleHere runs the hops in this process, asking the owners for the parts that are not
	// mapped. Otherwise a server runs them, unless a layer is the caller's own.
	SampleHere bool
	CacheBytes int64 // for remote rows; see [source.Source.WarmCache]
	Samplers   sampler.Registry
	Limits     sampler.Limits

	// FeatureMemory is the memory for the columns that are mapped; see [source.Options]. If it is 0
	// and they do not fit, their servers read them, once for all the trainers on the host.
	FeatureMemory int64

	MaxPendingBytes int64         // of asynchronous calls; see [source.Options]
	Tables          table.Options // for a folder that [Open] opens; servers have their own
}

// Connect returns a source whose data is on servers. The address is host:port or a URL; several,
// separated by commas, are tried in turn. The context bounds only the connecting.
func Connect(ctx context.Context, address string, o Options) (*source.Source, error) {
	return connect(ctx, address, o, false)
}

func connect(ctx context.Context, address string, o Options, following bool) (*source.Source, error) {
	servers, err := cluster.Discover(ctx, address, cluster.Options{
		Token: o.Token, TLS: o.TLS, Patience: o.Patience, Timeout: o.Timeout,
		NoMap: o.NoMap, MapParts: o.MapParts, Dir: o.Dir, Following: following,
	})
	if err != nil {
		return nil, err
	}
	options := source.Options{CacheBytes: o.CacheBytes, FeatureMemory: o.FeatureMemory, Samplers: o.Samplers, Limits: o.Limits, MaxPendingBytes: o.MaxPendingBytes}
	src, _, err := source.NewInCluster(servers.Graph(), options, peer.Role{Remote: servers, Delegate: !o.SampleHere, Guest: o.Dir == ""})
	if err != nil {
		return nil, errors.Join(err, servers.Close(), servers.Graph().Close())
	}
	return src, nil
}

// Open connects if target is a server's URL, and otherwise opens it in process: a folder, or a copy of
// s3://BUCKET/PATH as [source.Open] makes one. The context bounds the connecting or the copying.
func Open(ctx context.Context, target string, o Options) (src *source.Source, err error) {
	if IsURL(target) {
		return Connect(ctx, target, o)
	}
	err = mirror.Open(ctx, target, mirror.Options{}, func(dir string) error {
		src, err = source.Open(dir, source.Options{
			FeatureMemory: o.FeatureMemory, Samplers: o.Samplers, Limits: o.Limits, MaxPendingBytes: o.MaxPendingBytes, Tables: o.Tables,
		})
		return err
	})
	return src, err
}

// IsURL reports whether target names servers and not a folder.
func IsURL(target string) bool { return cluster.IsURL(target) }
