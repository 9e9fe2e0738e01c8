package harness

import (
	"bytes"
	"cmp"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// The bucket that an S3 server starts with, and its keys.
const (
	Bucket    = "graphs"
	AccessKey = "hopfeed-test"
	SecretKey = "hopfeed-test-secret"
)

// S3 is a MinIO server, behind a proxy that counts requests and can spoil them.
type S3 struct {
	URL    string // of the proxy
	Direct string // of the server
	Client *minio.Client

	t         testing.TB
	mu        sync.Mutex
	requests  []string
	intercept func(w http.ResponseWriter, r *http.Request, server http.Handler)
}

// StartS3 starts a server at an address, or on loopback if that is empty, and points AWS's variables
// at it for the rest of the test. No other credentials are found, and no metadata service is asked.
func StartS3(t testing.TB, address string) *S3 {
	t.Helper()
	program, _ := exec.LookPath("minio")
	program = cmp.Or(program, filepath.Join(Root(t), ".cache/s3/bin/minio"))
	if _, err := os.Stat(program); err != nil {
		t.Skip("needs an S3 server: micromamba create -p .cache/s3 -c conda-forge minio-server")
	}
	if address == "" {
		address = FreeAddress(t)
	}
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	s, home := &S3{t: t, Direct: "http://" + address}, t.TempDir()
	server := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	server.ErrorLog = log.New(io.Discard, "", 0)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, r.Method+" "+r.URL.RequestURI())
		intercept := s.intercept
		if s.mu.Unlock(); intercept != nil {
			intercept(w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	s.URL = proxy.URL
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": s.URL, "AWS_ACCESS_KEY_ID": AccessKey, "AWS_SECRET_ACCESS_KEY": SecretKey,
		"AWS_CONFIG_FILE": home + "/config", "AWS_SHARED_CREDENTIALS_FILE": home + "/credentials", "HOPFEED_CACHE_DIR": t.TempDir(),
	} {
		t.Setenv(name, value)
	}
	process := NewProcess(t, program, "server", t.TempDir(), "--quiet", "--address", address, "--certs-dir", home)
	process.Env = []string{"MINIO_ROOT_USER=" + AccessKey, "MINIO_ROOT_PASSWORD=" + SecretKey, "MINIO_BROWSER=off", "MINIO_UPDATE=off", "HOME=" + home}
	process.Start()
	var err error
	s.Client, err = minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(AccessKey, SecretKey, ""), Region: "us-east-1", MaxRetries: 1})
	s.check(err)
	Eventually(t, func() error { return s.Client.MakeBucket(t.Context(), Bucket, minio.MakeBucketOptions{}) })
	return s
}

func (s *S3) check(err error) {
	if s.t.Helper(); err != nil {
		s.t.Fatal(err)
	}
}

// Intercept lets a handler stand before the server, until the next call. It may be nil.
func (s *S3) Intercept(handler func(w http.ResponseWriter, r *http.Request, server http.Handler)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = handler
}

// Requests returns the method and path of each request since the last call.
func (s *S3) Requests() (requests []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests, s.requests = s.requests, nil
	return requests
}

// Put writes an object, past the proxy. Any goroutine may call it.
func (s *S3) Put(key string, data []byte) {
	if _, err := s.Client.PutObject(s.t.Context(), Bucket, key, bytes.NewReader(data), int64(len(data)), minio.PutObjectOptions{}); err != nil {
		s.t.Error(err)
	}
}

// Get returns an object.
func (s *S3) Get(key string) []byte {
	object, err := s.Client.GetObject(s.t.Context(), Bucket, key, minio.GetObjectOptions{})
	s.check(err)
	defer object.Close()
	data, err := io.ReadAll(object)
	s.check(err)
	return data
}

// Keys lists the objects under a prefix.
func (s *S3) Keys(prefix string) (keys []string) {
	for info := range s.Client.ListObjectsIter(s.t.Context(), Bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		s.check(info.Err)
		keys = append(keys, info.Key)
	}
	return keys
}

// PutFolder copies the files in a folder to keys under a prefix, as aws s3 sync does.
func (s *S3) PutFolder(prefix, dir string) {
	s.check(fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, path))
		s.Put(prefix+"/"+path, data)
		return err
	}))
}
