// Package credentials reads tokens and certificates, for servers and clients. No error of it
// holds a token.
package credentials

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"slices"
	"strings"

	"example.com/hopfeed/internal/base/fault"
)

// Token is a bearer token.
type Token struct {
	Secret   string
	ReadOnly bool
}

// Listed returns the tokens of a file, or none if the path is empty. Each line is a token, optionally
// after "read-only" or "read-write"; blank lines and those that start with # are skipped.
func Listed(path string) (tokens []Token, err error) {
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("the token file: %w", err)
	}
	for i, line := range strings.Split(strings.TrimPrefix(string(text), "\ufeff"), "\n") {
		words := strings.Fields(line)
		if len(words) == 0 || words[0][0] == '#' {
			continue
		}
		readOnly := words[0] == "read-only"
		if readOnly || words[0] == "read-write" {
			words = words[1:]
		}
		if len(words) != 1 || !isToken(words[0]) {
			return nil, fault.Invalidf("%s, line %d: expected a token of printable ASCII, optionally after read-only or read-write", path, i+1)
		}
		tokens = append(tokens, Token{words[0], readOnly})
	}
	if len(tokens) == 0 {
		return nil, fault.Invalidf("%s has no tokens", path)
	}
	return tokens, nil
}

// Tokens returns those that a server admits: those of a file, if one is named, then those of
// HOPFEED_TOKEN and HOPFEED_READ_TOKEN.
func Tokens(path string) ([]Token, error) {
	listed, err := Listed(path)
	writer, badWriter := inVariable("HOPFEED_TOKEN", false)
	reader, badReader := inVariable("HOPFEED_READ_TOKEN", true)
	return slices.Concat(listed, writer, reader), cmp.Or(err, badWriter, badReader)
}

// inVariable returns one token or none.
func inVariable(name string, readOnly bool) ([]Token, error) {
	switch secret := strings.TrimSpace(os.Getenv(name)); {
	case secret == "":
		return nil, nil
	case !isToken(secret):
		return nil, fault.Invalidf("%s must be printable ASCII without spaces", name)
	default:
		return []Token{{secret, readOnly}}, nil
	}
}

func isToken(secret string) bool {
	return !strings.ContainsFunc(secret, func(c rune) bool { return c <= ' ' || c > '~' })
}

// Strongest returns the first read-write token, or else the first of any kind, or nothing.
func Strongest(tokens []Token) string {
	for _, token := range tokens {
		if !token.ReadOnly {
			return token.Secret
		}
	}
	if len(tokens) == 0 {
		return ""
	}
	return tokens[0].Secret
}

// TLS returns a configuration that presents a certificate and trusts an authority in place of the
// system's, each if it is named; or nil if neither is.
func TLS(certFile, keyFile, caFile string) (*tls.Config, error) {
	if certFile == "" && keyFile == "" && caFile == "" {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if (certFile == "") != (keyFile == "") {
		return nil, fault.Invalidf("a certificate and its key go together, but only %s is given", certFile+keyFile)
	}
	if certFile != "" {
		certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("the certificate %s with the key %s: %w", certFile, keyFile, err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	var err error
	if caFile != "" {
		config.RootCAs, err = Authority(caFile)
	}
	return config, err
}

// Authority reads the certificates of a PEM file.
func Authority(path string) (*x509.CertPool, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("the certificate authority: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fault.Invalidf("%s has no PEM certificate", path)
	}
	return pool, nil
}

// OfClient fills in, from the environment, whichever of a client's credentials is not given. As in
// the Python client, HOPFEED_TOKEN comes before HOPFEED_TOKEN_FILE, and HOPFEED_READ_TOKEN last.
func OfClient(token string, config *tls.Config) (string, *tls.Config, error) {
	if !isToken(token) {
		return "", nil, fault.Invalidf("the token must be printable ASCII without spaces")
	}
	if token == "" {
		tokens, err := inVariable("HOPFEED_TOKEN", false)
		if tokens == nil && err == nil {
			tokens, err = Tokens(os.Getenv("HOPFEED_TOKEN_FILE"))
		}
		if err != nil {
			return "", nil, err
		}
		token = Strongest(tokens)
	}
	if config != nil {
		return token, config, nil
	}
	config, err := TLS(os.Getenv("HOPFEED_CLIENT_CERT"), os.Getenv("HOPFEED_CLIENT_KEY"), os.Getenv("HOPFEED_TLS_CA"))
	return token, config, err
}
