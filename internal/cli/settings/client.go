package settings

import (
	"time"

	"example.com/hopfeed/client"
	"example.com/hopfeed/internal/base/bytesize"
	"example.com/hopfeed/internal/net/credentials"
)

// Access is the flags of a command that calls a server.
type Access struct {
	TokenFile  string        `placeholder:"FILE" help:"Read the bearer token from this file, not from HOPFEED_TOKEN or HOPFEED_TOKEN_FILE."`
	TLSCA      string        `name:"tls-ca" placeholder:"FILE" env:"HOPFEED_TLS_CA" help:"Trust this authority for the servers' certificates."`
	ClientCert string        `placeholder:"FILE" env:"HOPFEED_CLIENT_CERT" help:"Present this certificate, for mutual TLS."`
	ClientKey  string        `placeholder:"FILE" env:"HOPFEED_CLIENT_KEY" help:"Its key."`
	Patience   time.Duration `placeholder:"TIME" help:"How long to keep trying a server that fails (10s to connect, 1m afterwards)."`
}

// Options returns the client's options.
func (a *Access) Options() (client.Options, error) {
	tokens, err := credentials.Listed(a.TokenFile)
	if err != nil {
		return client.Options{}, err
	}
	config, err := credentials.TLS(a.ClientCert, a.ClientKey, a.TLSCA)
	return client.Options{Token: credentials.Strongest(tokens), TLS: config, Patience: a.Patience}, err
}

// Client is the flags of a command that takes batches from a server.
type Client struct {
	Access
	NoMap      bool          `help:"Never map the servers' files, even on their host."`
	MapParts   []int         `placeholder:"N" help:"Map no parts but these."`
	SampleHere bool          `help:"Run the hops in this process, not on a server."`
	Cache      bytesize.Size `placeholder:"SIZE" help:"Keep this much of the remote rows, such as 2GB."`
}

// Options returns the client's options.
func (c *Client) Options() (client.Options, error) {
	o, err := c.Access.Options()
	o.NoMap, o.MapParts, o.SampleHere, o.CacheBytes = c.NoMap, c.MapParts, c.SampleHere, int64(c.Cache)
	return o, err
}
