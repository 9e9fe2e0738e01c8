package server

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/hopfeed/client"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/credentials"
	"example.com/hopfeed/internal/net/wire/wiretest"
)

func writeFile(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

const testTokens = "# the team\r\nread-write secret-w\r\n\r\nread-only secret-r\r\n"

// eachRoute returns a request line for every entry of the route table.
func eachRoute() map[string]route {
	lines := map[string]route{}
	for _, r := range routes {
		lines[r.method+" "+regexp.MustCompile(`\{.*\}`).ReplaceAllString(r.path, "x")] = r
	}
	return lines
}

// readOnlyPosts lists the routes that are known to change nothing, though they are not GETs.
var readOnlyPosts = []string{
	"/sample", "/walk", "/plan", "/host/get", "/pull", "/text", "/changes", "/owned", "/peer/pick", "/peer/rows", "/peer/announce",
	"/peer/table", // checks the token against the operation in its body
}

func TestEveryRouteChecksTokens(t *testing.T) {
	t.Parallel()
	s := start(t, Config{TokenFile: writeFile(t, "tokens", testTokens), LogLevel: "debug"})
	waitFor(t, s.verified.Load)
	for line, r := range eachRoute() {
		if r.path == "/healthz" || r.path == "/readyz" {
			s.expect(200, "ok", line, "")
			continue
		}
		s.expect(401, "needs a token", line, "{}")
		s.expect(401, "not one of", line, "{}", "Authorization", "Bearer secret-x")
		if r.method != "GET" && !slices.Contains(readOnlyPosts, r.path) || r.needs == mayWrite {
			s.expect(403, "read-only", line, "{}", "Authorization", "Bearer secret-r")
		}
		if got := s.do(line, "{}", "Authorization", "Bearer secret-w"); got.status == 401 || got.status == 403 {
			t.Errorf("%s refuses a read-write token: %s", line, got.body)
		}
	}
	s.expect(401, "", "GET /nope?token=secret-w", "")
	s.expect(200, "", "POST /sample", smallRequest, "Authorization", "bearer secret-r")
	s.expect(200, "", "GET /info", "", "Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("me:secret-r")))
	expectOn(t, s.dial("GET /info HTTP/1.1\r\nAuthorization: Bearer secret-w\r\nAuthorization Bearer secret-w\r\n\r\n"), 400, "not valid HTTP")
	if _ = s.stop(); strings.Contains(s.logged.String(), "secret-") {
		t.Errorf("a token is in the log:\n%s", s.logged)
	}
}

func TestNoOtherOriginIsServed(t *testing.T) {
	t.Parallel()
	s := start(t, Config{AllowHost: []string{"Feed.test"}})
	for line, r := range eachRoute() {
		if r.needs != anyone {
			s.expect(403, "other.test", line, "{}", "Origin", "http://other.test")
			s.expect(403, "another origin", line, "{}", "Sec-Fetch-Site", "cross-site")
			s.expect(403, "--allow-host", line, "{}", "Host", "other.test:7070", "Origin", "http://other.test:7070")
		}
	}
	s.expect(403, "", "POST /sample", smallRequest, "Origin", "null")
	s.expect(403, "", "OPTIONS /sample", "", "Origin", "http://localhost:1")
	s.expect(200, "", "POST /sample", smallRequest, "Origin", s.URL(), "Sec-Fetch-Site", "same-origin")
	s.expect(200, "", "GET /info", "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document")
	for _, host := range []string{"localhost:1", "[::1]:1", "feed.test"} {
		s.expect(200, "", "GET /info", "", "Host", host)
	}
}

func TestListeningBeyondLoopbackNeedsConsent(t *testing.T) {
	t.Parallel()
	everywhere := &net.TCPAddr{IP: net.IPv4zero, Port: 7070}
	cert, key := selfSigned(t)
	for _, refused := range []Config{{}, {TLSCert: cert, TLSKey: key}} {
		if _, err := newAccess(&refused, everywhere); err == nil || !strings.Contains(err.Error(), "--insecure") {
			t.Errorf("%+v: %v", refused, err)
		}
	}
	for _, allowed := range []Config{{Insecure: true}, {TokenFile: writeFile(t, "tokens", "a")}, {TLSCert: cert, TLSKey: key, TLSClientCA: cert}} {
		if _, err := newAccess(&allowed, everywhere); err != nil {
			t.Error(err)
		}
	}
	for _, text := range []string{"", "read-only\n", "readonly secret\n"} {
		if _, err := newAccess(&Config{TokenFile: writeFile(t, "tokens", text)}, everywhere); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("a token file of %q: %v", text, err)
		}
	}
}

// selfSigned returns the files of a certificate for 127.0.0.1 that is its own authority.
func selfSigned(t testing.TB) (cert, key string) {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true}
	certBytes, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	keyBytes, _ := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		t.Fatal(err)
	}
	return writeFile(t, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certBytes}))),
		writeFile(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes})))
}

func TestAClusterWithMutualTLSAndTokens(t *testing.T) {
	t.Parallel()
	fixture := wiretest.Plain(1)
	cert, key := selfSigned(t)
	otherCert, otherKey := selfSigned(t)
	s := startCluster(t, 2, Config{Data: fixture.Save(t), TLSCert: cert, TLSKey: key, TLSCA: cert, TLSClientCA: cert, TokenFile: writeFile(t, "tokens", testTokens)})[0]
	connect := func(token, cert, key, authority string) error {
		config, err := credentials.TLS(cert, key, authority)
		if err != nil {
			t.Fatal(err)
		}
		src, err := client.Connect(t.Context(), s.listener.Addr().String(), client.Options{Token: token, TLS: config, NoMap: true, Patience: 30 * time.Second})
		if err != nil {
			return err
		}
		defer src.Close()
		_, err = src.Sample(t.Context(), &fixture.Cases[0].Request)
		return err
	}
	if err := connect("secret-r", cert, key, cert); err != nil {
		t.Error(err)
	}
	if err := connect("secret-x", cert, key, cert); fault.CodeOf(err) != fault.Unauthorized {
		t.Errorf("a wrong token: %v", err)
	}
	for name, err := range map[string]error{
		"no certificate":         connect("secret-r", "", "", cert),
		"a stranger's":           connect("secret-r", otherCert, otherKey, cert),
		"a server of a stranger": connect("secret-r", cert, key, otherCert),
	} {
		if err == nil || !strings.Contains(err.Error(), "tls:") {
			t.Errorf("%s: %v", name, err)
		}
	}
	if got, err := s.client.Get("http://" + s.listener.Addr().String() + "/info"); err == nil {
		if _ = got.Body.Close(); got.StatusCode == http.StatusOK {
			t.Error("plain HTTP is served")
		}
	}
}
