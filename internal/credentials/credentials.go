// Package credentials reads tokens and certificates, for servers and clients. No error of it
// holds a token.
package credentials

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"

	"example.com/hopfeed/internal/fault"
)

// Token is a bearer token.
type Token struct {
	Secret   string
	ReadOnly bool
}

// Tokens returns those of a file, if one is named, then those of HOPFEED_TOKEN and
// HOPFEED_READ_TOKEN. Each line of the file is a token, optionally after "read-only" or
// "read-write"; blank lines and those that start with # are skipped.
func Tokens(path string) ([]Token, error) {
	var tokens []Token
	if path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("the token file: %w", err)
		}
		for i, line := range strings.Split(strings.TrimPrefix(string(text), "\ufeff"), "\n") {
			words := strings.Fields(line)
			if len(words) == 0 || words[0][0] == '#' {
				continue
			}
			labelled := words[0] == "read-only" || words[0] == "read-write"
			if secret := words[len(words)-1]; (labelled && len(words) == 2 || !labelled && len(words) == 1) && isToken(secret) {
				tokens = append(tokens, Token{secret, words[0] == "read-only"})
			} else {
				return nil, fault.Invalidf("%s, line %d: expected a token of printable ASCII, optionally after read-only or read-write", path, i+1)
			}
		}
		if len(tokens) == 0 {
			return nil, fault.Invalidf("%s has no tokens", path)
		}
	}
	for i, name := range []string{"HOPFEED_TOKEN", "HOPFEED_READ_TOKEN"} {
		if secret := strings.TrimSpace(os.Getenv(name)); secret != "" && !isToken(secret) {
			return nil, fault.Invalidf("%s must be printable ASCII without spaces", name)
		} else if secret != "" {
			tokens = append(tokens, Token{secret, i == 1})
		}
	}
	return tokens, nil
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

// OfClient fills in, from the environment, whichever of a client's credentials is not given.
func OfClient(token string, config *tls.Config) (string, *tls.Config, error) {
	if !isToken(token) {
		return "", nil, fault.Invalidf("the token must be printable ASCII without spaces")
	}
	if token == "" {
		tokens, err := Tokens(os.Getenv("HOPFEED_TOKEN_FILE"))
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
