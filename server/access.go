package server

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"encoding/base64"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/credentials"
)

// right is what a route demands of a request. The zero right is the strictest, so a route that
// forgets to say is not left open.
type right uint8

const (
	mayWrite right = iota
	mayRead
	anyone // the health checks
)

// access decides who may call the server, and holds what it shows to its peers.
type access struct {
	tokens        []grant
	tokensInClear bool
	hosts         []string // if not nil, the only names that a request may call the server by

	serving, calling *tls.Config
	peerToken        string
}

type grant struct {
	hash  [sha256.Size]byte
	right right
}

func newAccess(c *Config, address net.Addr) (*access, error) {
	tokens, err := credentials.Tokens(c.TokenFile)
	if err != nil {
		return nil, err
	}
	a := &access{peerToken: credentials.Strongest(tokens)}
	for _, token := range tokens {
		granted := grant{hash: sha256.Sum256([]byte(token.Secret))}
		if token.ReadOnly {
			granted.right = mayRead
		}
		a.tokens = append(a.tokens, granted)
	}
	if err := a.loadTLS(c); err != nil {
		return nil, err
	}
	tcp, isTCP := address.(*net.TCPAddr)
	exposed, checksCallers := isTCP && !tcp.IP.IsLoopback(), len(tokens) > 0 || c.TLSClientCA != ""
	if exposed && !checksCallers && !c.Insecure {
		return nil, fault.Invalidf("anyone who reaches %s could read and change the data: set tokens (--token-file or HOPFEED_TOKEN) "+
			"or mutual TLS (--tls-client-ca), or accept that with --insecure", address)
	}
	a.tokensInClear = exposed && len(tokens) > 0 && a.serving == nil
	if !exposed && !checksCallers && a.serving == nil {
		own, _ := os.Hostname()
		a.hosts = []string{"localhost"}
		for _, name := range slices.Concat([]string{own, c.Listen}, c.Peers, c.AllowHost) {
			a.hosts = append(a.hosts, hostOf(name))
		}
	}
	return a, nil
}

func (a *access) loadTLS(c *Config) (err error) {
	if a.serving, err = credentials.TLS(c.TLSCert, c.TLSKey, ""); err != nil {
		return err
	}
	if c.TLSClientCA != "" {
		a.serving.ClientAuth = tls.RequireAndVerifyClientCert
		if a.serving.ClientCAs, err = credentials.Authority(c.TLSClientCA); err != nil {
			return err
		}
	}
	a.calling, err = credentials.TLS(cmp.Or(c.ClientCert, c.TLSCert), cmp.Or(c.ClientKey, c.TLSKey), c.TLSCA)
	return err
}

// hostOf returns the name in a URL, a host:port or a bare name.
func hostOf(address string) string {
	if !strings.Contains(address, "://") {
		address = "//" + address
	}
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	return strings.ToLower(strings.TrimSuffix(u.Hostname(), "."))
}

// admit returns an error unless the request has the right.
func (a *access) admit(header *fasthttp.RequestHeader, needed right) error {
	if needed == anyone {
		return nil
	}
	if err := a.checkBrowser(header); err != nil || len(a.tokens) == 0 {
		return err
	}
	secret := tokenOf(string(header.Peek(fasthttp.HeaderAuthorization)))
	hash, granted := sha256.Sum256([]byte(secret)), anyone
	for _, token := range a.tokens {
		if subtle.ConstantTimeCompare(hash[:], token.hash[:]) == 1 {
			granted = min(granted, token.right)
		}
	}
	switch {
	case secret == "":
		return fault.New(fault.Unauthorized, "this server needs a token: set HOPFEED_TOKEN, or send Authorization: Bearer TOKEN")
	case granted == anyone:
		return fault.New(fault.Unauthorized, "the token is not one of this server's")
	case granted > needed:
		return fault.New(fault.Forbidden, "the token is read-only")
	default:
		return nil
	}
}

// tokenOf returns a bearer token, or the password with which a browser answers a challenge.
func tokenOf(authorization string) string {
	scheme, value, _ := strings.Cut(authorization, " ")
	switch value = strings.TrimSpace(value); strings.ToLower(scheme) {
	case "bearer":
		return value
	case "basic":
		decoded, _ := base64.StdEncoding.DecodeString(value)
		_, password, _ := strings.Cut(string(decoded), ":")
		return password
	default:
		return ""
	}
}

// checkBrowser keeps out the pages of other sites. A browser names such a page in Origin, or at
// least tells of it in Sec-Fetch-Site. A site that points its own name at 127.0.0.1 passes for the
// same origin, but leaves that name in Host.
func (a *access) checkBrowser(header *fasthttp.RequestHeader) error {
	host := string(header.Host())
	if origin := string(header.Peek(fasthttp.HeaderOrigin)); origin != "" && origin != "http://"+host && origin != "https://"+host {
		return fault.New(fault.Forbidden, "pages from %.100q may not call this server", origin)
	}
	followsLink := header.IsGet() && string(header.Peek("Sec-Fetch-Dest")) == "document"
	if site := string(header.Peek("Sec-Fetch-Site")); site != "" && site != "same-origin" && site != "none" && !followsLink {
		return fault.New(fault.Forbidden, "pages from another origin may not call this server")
	}
	if a.hosts == nil {
		return nil
	}
	if name := hostOf(host); name != "" && net.ParseIP(name) == nil && !slices.Contains(a.hosts, name) && !strings.HasSuffix(name, ".localhost") {
		return fault.New(fault.Forbidden, "this server does not answer to the name %.100q; add it with --allow-host", name)
	}
	return nil
}
