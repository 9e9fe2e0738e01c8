package server

import (
	"cmp"
	"io"
	"net"
	"regexp"
	"time"

	"github.com/alecthomas/kong"

	"example.com/hopfeed/client"
	"example.com/hopfeed/internal/base/bytesize"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/machine"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/table"
)

// Size is a number of bytes. In flags and files it may have a unit, as in 512MB or 2GiB.
type Size = bytesize.Size

// Config holds a server's settings, each of which is also a flag of hopfeed serve. A field that is
// left zero takes its default.
type Config struct {
	Data   string `arg:"" optional:"" help:"The data set's folder or s3:// address; or the URL of a cluster, to be a gateway to it."`
	Listen string `default:"127.0.0.1:7070" placeholder:"HOST:PORT" help:"Where to listen; port 0 picks a free one (${default})."`

	Workers       int    `placeholder:"N" help:"Large requests that compute at once (one per core)."`
	FeatureMemory Size   `placeholder:"SIZE" help:"Memory for columns. Rows beyond it are read from disk, ahead of each epoch (what the machine or container leaves)."`
	CacheDir      string `placeholder:"DIR" help:"Where the shared files and the parts held of an s3:// data set are copied to (hopfeed in the user's cache folder)."`
	NoVerify      bool   `help:"Be ready without checking the files against their checksums."`
	LogLevel      string `default:"info" enum:"debug,info,warn,error" help:"One of ${enum}; debug logs every request."`
	Pprof         bool   `help:"Serve Go's profiles under /debug/pprof/."`

	Part        []int         `group:"Cluster" placeholder:"N" help:"The parts to hold (all)."`
	Peers       []string      `group:"Cluster" placeholder:"HOST:PORT" help:"The cluster's servers, in any order; this one and replicas may be among them."`
	ReadOnly    bool          `group:"Cluster" help:"Mark an extra server of a part, which takes no pushes."`
	PeerTimeout time.Duration `group:"Cluster" default:"5s" help:"How long a request waits for a part that has no server."`
	Cache       Size          `group:"Cluster" placeholder:"SIZE" help:"Memory for copies of remote rows, which POST /cache fills (none)."`
	NoMap       bool          `group:"Cluster" help:"As a gateway, never map the servers' files, even on their host."`

	State           string   `group:"Tables" placeholder:"DIR" help:"Keep tables, and a live graph's updates, here across restarts (in memory only)."`
	Mutable         []string `group:"Tables" placeholder:"COLUMN" help:"Node columns that take pushes. The data set's files never change."`
	NoSync          bool     `group:"Tables" help:"Acknowledge a push before the disk has it: it survives SIGKILL, but not a loss of power."`
	MaxTableBytes   Size     `group:"Tables" placeholder:"SIZE" help:"Memory for a part's written rows (half of the memory)."`
	MaxTables       int      `group:"Tables" default:"1024" help:"Tables and mutable columns."`
	MaxTableClients int      `group:"Tables" default:"100000" help:"Clients per table whose last push is remembered."`
	MaxTableChanges int      `group:"Tables" default:"4194304" help:"Changed ids per table that are kept for subscribers."`
	TableLogBytes   Size     `group:"Tables" default:"256MiB" help:"How far a table's file may outgrow twice its rows."`

	Live         bool          `group:"Live graph" help:"Take updates of nodes and edges at POST /update. Their log and compactions go under --state."`
	KeepVersions time.Duration `group:"Live graph" default:"24h" help:"How long a version can be read after the next has replaced it."`
	LiveMemory   Size          `group:"Live graph" placeholder:"SIZE" help:"Memory for updates that are not yet compacted; when it is full, writers wait (an eighth of the memory)."`
	Kafka        []string      `group:"Live graph" placeholder:"HOST:PORT" help:"Brokers whose --topic orders and keeps the updates, for several servers to follow."`
	Topic        string        `group:"Live graph" placeholder:"NAME" help:"That topic, which has one partition and is created if absent."`

	TokenFile   string   `group:"Access" placeholder:"FILE" help:"Bearer tokens, one a line, each after read-write or read-only. HOPFEED_TOKEN and HOPFEED_READ_TOKEN add one each."`
	TLSCert     string   `group:"Access" placeholder:"FILE" name:"tls-cert" help:"Serve HTTPS with this certificate."`
	TLSKey      string   `group:"Access" placeholder:"FILE" name:"tls-key" help:"Its key."`
	TLSCA       string   `group:"Access" placeholder:"FILE" name:"tls-ca" help:"Trust this authority for the peers' certificates."`
	TLSClientCA string   `group:"Access" placeholder:"FILE" name:"tls-client-ca" help:"Mutual TLS: admit only clients with a certificate from this authority."`
	ClientCert  string   `group:"Access" placeholder:"FILE" help:"Present this certificate to peers, in place of --tls-cert."`
	ClientKey   string   `group:"Access" placeholder:"FILE" help:"Its key."`
	Insecure    bool     `group:"Access" help:"Listen beyond loopback with neither tokens nor mutual TLS."`
	AllowHost   []string `group:"Access" placeholder:"NAME" help:"Further names by which a server on loopback, without tokens, may be called."`

	MaxBody        Size          `group:"Limits" default:"256MiB" help:"Of a request's body."`
	MaxNesting     int           `group:"Limits" default:"32" help:"Lists and objects within one another."`
	MaxSeeds       int           `group:"Limits" default:"4194304" help:"Seeds, pairs' ends and negatives of a batch; ids of a pull; walks."`
	MaxHops        int           `group:"Limits" default:"32" help:"Fan-outs of a request."`
	MaxNodes       int           `group:"Limits" default:"33554432" help:"Of a result."`
	MaxEdges       int           `group:"Limits" default:"67108864" help:"Of a result."`
	MaxBytes       Size          `group:"Limits" default:"2GiB" help:"Of a result, with its rows."`
	MaxConnections int           `group:"Limits" default:"4096" help:"In use at once; at most half of ulimit -n."`
	MemoryBudget   Size          `group:"Limits" placeholder:"SIZE" help:"For all requests and results in flight (a quarter of the memory)."`
	QueueWait      time.Duration `group:"Limits" default:"4s" help:"How long a request waits for memory and a worker before it gets a 503."`
	RequestTimeout time.Duration `group:"Limits" default:"2m" help:"For a whole request, up to the last byte of its reply."`
	StallTimeout   time.Duration `group:"Limits" default:"10s" help:"For a client to send its headers, or to move one MiB of a body."`
	DrainDelay     time.Duration `group:"Limits" placeholder:"TIME" help:"On SIGTERM, how long to go on accepting while /readyz says no (0s)."`
	DrainTimeout   time.Duration `group:"Limits" default:"25s" help:"Then, how long the requests under way have to finish."`

	Samplers sampler.Registry `kong:"-"` // that requests may name
	Listener net.Listener     `kong:"-"` // in place of Listen; the server closes it
	Log      io.Writer        `kong:"-"` // standard error by default
}

// complete fills in the defaults and checks the settings against each other.
func (c *Config) complete() error {
	parser, err := kong.New(c)
	if err != nil {
		return err
	}
	for _, flag := range parser.Model.Flags {
		if err := flag.ApplyDefault(); err != nil {
			return err
		}
		if value := flag.Target; value.CanInt() && value.Int() < 0 {
			return fault.Invalidf("--%s is %v, and cannot be negative", flag.Name, value.Interface())
		}
	}
	c.Workers = cmp.Or(c.Workers, workers.Cores())
	c.MemoryBudget = cmp.Or(c.MemoryBudget, Size(machine.Memory()/4))
	c.LiveMemory = cmp.Or(c.LiveMemory, Size(machine.Memory()/8))
	switch {
	case c.Data == "":
		return fault.Invalidf("name the data set to serve: a folder that hopfeed import made")
	case c.isGateway() && len(c.Part)+len(c.Peers) > 0:
		return fault.Invalidf("a gateway to %s learns its peers and holds no part; leave out --part and --peers", c.Data)
	case c.State != "" && (c.ReadOnly && !c.Live || c.isGateway()):
		return fault.Invalidf("a read-only server or a gateway owns no tables; leave out --state")
	case c.MaxBytes > wire.MaxArrayBytes:
		return fault.Invalidf("--max-bytes is %s, but must be below 4 GiB, which is all that MessagePack carries", c.MaxBytes)
	case c.MemoryBudget < bytesize.MiB:
		return fault.Invalidf("--memory-budget is %s, but must be at least 1 MiB", c.MemoryBudget)
	case c.TLSClientCA != "" && c.TLSCert == "":
		return fault.Invalidf("--tls-client-ca needs --tls-cert and --tls-key")
	}
	return c.checkLive()
}

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

func (c *Config) checkLive() error {
	switch followsTopic := len(c.Kafka) > 0; {
	case followsTopic != (c.Topic != ""):
		return fault.Invalidf("--kafka and --topic go together")
	case followsTopic && !topicName.MatchString(c.Topic):
		return fault.Invalidf("--topic is %.260q, but Kafka takes only up to 249 letters, digits and ._-", c.Topic)
	case followsTopic && !c.Live:
		return fault.Invalidf("--kafka needs --live")
	case !c.Live:
		return nil
	case c.isGateway():
		return fault.Invalidf("a gateway learns from its servers whether they are live; leave out --live")
	case !followsTopic && (len(c.Peers) > 0 || c.ReadOnly):
		return fault.Invalidf("several live servers need one order of updates; give them all the same --kafka and --topic")
	case !followsTopic && c.State == "":
		return fault.Invalidf("--live needs --state, the folder that keeps the updates")
	}
	return nil
}

func (c *Config) isGateway() bool { return client.IsURL(c.Data) }

func (c *Config) limits() sampler.Limits {
	return sampler.Limits{Seeds: c.MaxSeeds, Hops: c.MaxHops, Nodes: c.MaxNodes, Edges: c.MaxEdges, Bytes: int64(c.MaxBytes)}
}

func (c *Config) tables() table.Options {
	return table.Options{
		State: c.State, Mutable: c.Mutable, NoSync: c.NoSync, MaxBytes: int64(c.MaxTableBytes), MaxTables: c.MaxTables,
		MaxClients: c.MaxTableClients, MaxChanges: c.MaxTableChanges, LogBytes: int64(c.TableLogBytes),
	}
}
