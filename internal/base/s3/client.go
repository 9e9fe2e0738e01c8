// Package s3 reads and writes objects at s3:// addresses, in S3 or any store that speaks its
// protocol. Every error names its object, and one for a missing object is fs.ErrNotExist.
package s3

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"
)

// silence is how long a connection may move no byte before its request is tried again.
var silence = 30 * time.Second

const defaultAttempts = 10

type client struct {
	*minio.Core
	attempts  int
	anonymous bool
}

var shared struct {
	sync.Mutex
	settings []string
	client   *client
}

// connect returns the client for AWS's variables as they are now.
func connect(ctx context.Context) (*client, error) {
	settings := slices.DeleteFunc(os.Environ(), func(setting string) bool { return !strings.HasPrefix(setting, "AWS_") })
	shared.Lock()
	defer shared.Unlock()
	if shared.client == nil || !slices.Equal(settings, shared.settings) {
		c, err := newClient(ctx)
		if err != nil {
			return nil, err
		}
		shared.settings, shared.client = settings, c
	}
	return shared.client, nil
}

func newClient(ctx context.Context) (*client, error) {
	p, err := readProfile()
	if err != nil {
		return nil, err
	}
	c := &client{attempts: defaultAttempts}
	if text := p.setting("max_attempts"); text != "" {
		if c.attempts, err = strconv.Atoi(text); err != nil || c.attempts < 1 {
			return nil, fmt.Errorf("AWS_MAX_ATTEMPTS is %q, but must be a number above 0", text)
		}
	}
	options := minio.Options{MaxRetries: c.attempts, Region: cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), p.values["region"])}
	endpoint := &url.URL{Scheme: "https", Host: "s3.amazonaws.com"}
	if given := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), p.s3["endpoint_url"], p.values["endpoint_url"]); given != "" {
		endpoint, err = url.Parse(given)
		if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || strings.Trim(endpoint.Path, "/") != "" {
			return nil, errors.New("AWS_ENDPOINT_URL must be http://HOST:PORT or https://HOST, without a path")
		}
		options.Region = cmp.Or(options.Region, "us-east-1")
	} else if strings.HasPrefix(options.Region, "cn-") {
		endpoint.Host = "s3." + options.Region + ".amazonaws.com.cn"
	}
	if options.Secure = endpoint.Scheme == "https"; p.s3["addressing_style"] == "virtual" {
		options.BucketLookup = minio.BucketLookupDNS
	}
	if options.Transport, err = newTransport(p.setting("ca_bundle")); err != nil {
		return nil, err
	}
	if options.Creds, err = p.credentials(ctx, options.Transport); err != nil {
		return nil, fmt.Errorf("AWS's credentials: %w", err)
	}
	c.anonymous = options.Creds == nil
	if c.Core, err = minio.NewCore(endpoint.Host, &options); err != nil {
		return nil, err
	}
	c.SetS3EnableDualstack(false) // a private network's route to S3 may not cover those names
	return c, nil
}

// profile is the chosen section of AWS's configuration file, and what it says of S3 alone.
type profile struct{ values, s3 map[string]string }

func readProfile() (p profile, err error) {
	home, _ := os.UserHomeDir()
	path := cmp.Or(os.Getenv("AWS_CONFIG_FILE"), filepath.Join(home, ".aws", "config"))
	file, err := ini.LoadSources(ini.LoadOptions{AllowNestedValues: true}, path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return p, nil
	} else if err != nil {
		return p, fmt.Errorf("%s is not in the form of AWS's configuration", path) // the parser's error quotes a line, maybe a secret
	}
	name := cmp.Or(os.Getenv("AWS_PROFILE"), "default")
	if name != "default" || file.HasSection("profile default") {
		name = "profile " + name
	}
	section := file.Section(name)
	p = profile{values: section.KeysHash(), s3: map[string]string{}}
	for _, line := range slices.Concat(section.Key("s3").NestedValues(), file.Section("services "+p.values["services"]).Key("s3").NestedValues()) {
		key, value, _ := strings.Cut(line, "=")
		p.s3[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return p, nil
}

func (p profile) setting(name string) string {
	return cmp.Or(os.Getenv("AWS_"+strings.ToUpper(name)), p.values[name])
}

// credentials looks where AWS's own tools do, and returns nil if there are none. Unlike the
// library's chain, it reports a source that is set up and fails, and does not go on to another identity.
func (p profile) credentials(ctx context.Context, transport http.RoundTripper) (*credentials.Credentials, error) {
	try := func(provider credentials.Provider, patience time.Duration) (*credentials.Credentials, error) {
		found := credentials.New(provider)
		value, err := found.GetWithContext(&credentials.CredContext{Context: ctx, Client: &http.Client{Transport: transport, Timeout: patience}})
		if err != nil || value.AccessKeyID == "" || value.SecretAccessKey == "" {
			return nil, err
		}
		return found, nil
	}
	if found, _ := try(new(credentials.EnvAWS), silence); found != nil {
		return found, nil
	}
	switch {
	case os.Getenv("AWS_ACCESS_KEY_ID") != "":
		return nil, errors.New("AWS_ACCESS_KEY_ID is set, but AWS_SECRET_ACCESS_KEY is not")
	case p.values["role_arn"] != "":
		return nil, errors.New(`a profile with role_arn is not supported; first run: eval "$(aws configure export-credentials --format env)"`)
	}
	found, err := try(new(credentials.FileAWSCredentials), silence)
	if found != nil || err != nil && (os.Getenv("AWS_PROFILE") != "" || len(p.values) > 0) {
		return found, err
	}
	if os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE")+os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")+os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "" {
		return try(new(credentials.IAM), silence)
	}
	if !strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		found, _ = try(&credentials.IAM{Endpoint: os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT")}, 2*time.Second) // off EC2, nobody answers
	}
	return found, context.Cause(ctx)
}

func newTransport(authorities string) (http.RoundTripper, error) {
	transport, err := minio.DefaultTransport(true)
	if err != nil {
		return nil, err
	}
	transport.MaxIdleConnsPerHost, transport.IdleConnTimeout = 64, silence/2
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: silence / 3}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn, silence}, nil
	}
	if authorities != "" {
		text, err := os.ReadFile(authorities)
		if transport.TLSClientConfig.RootCAs = x509.NewCertPool(); !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("AWS_CA_BUNDLE: %w", cmp.Or(err, fmt.Errorf("%s holds no certificate", authorities)))
		}
	}
	return transport, nil
}

// watchedConn fails once nothing has moved either way for a time.
type watchedConn struct {
	net.Conn
	silence time.Duration
}

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.silence))
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.silence))
	return c.Conn.Write(p)
}
