package s3_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/hopfeed/internal/base/s3"
	"example.com/hopfeed/test/harness"
)

const address = "s3://" + harness.Bucket + "/object"

func check(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func download(t *testing.T) ([]byte, error) {
	path := filepath.Join(t.TempDir(), "copy")
	if err := s3.Download(t.Context(), address, path); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// halves sends half of the server's reply, and ends the connection once the request's context does.
func halves(w http.ResponseWriter, r *http.Request, server http.Handler, stall bool) {
	reply := httptest.NewRecorder()
	server.ServeHTTP(reply, r)
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = w.Write(reply.Body.Bytes()[:reply.Body.Len()/2])
	if w.(http.Flusher).Flush(); stall {
		<-r.Context().Done()
	}
	panic(http.ErrAbortHandler)
}

func TestTransfersOutlastFaults(t *testing.T) {
	defer func(old time.Duration) { *s3.Silence = old }(*s3.Silence)
	*s3.Silence = 2 * time.Second
	store, data, path := harness.StartS3(t, ""), noise(32<<20+1), filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, data, 0o666))
	var puts, gets atomic.Int64
	store.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		var put, get int64
		switch r.Method {
		case http.MethodPut:
			put = puts.Add(1)
		case http.MethodGet:
			get = gets.Add(1)
		}
		switch {
		case put == 1:
			_, _ = io.CopyN(io.Discard, r.Body, r.ContentLength/2)
			panic(http.ErrAbortHandler)
		case put == 2, get == 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		case get%2 == 1:
			halves(w, r, server, get == 5)
		default:
			server.ServeHTTP(w, r)
		}
	})
	check(t, s3.Upload(t.Context(), path, address, nil))
	if !slices.ContainsFunc(store.Requests(), func(line string) bool { return strings.Contains(line, "partNumber=3") }) {
		t.Error("the file did not go in three parts")
	}
	if got, err := download(t); err != nil || !bytes.Equal(got, data) {
		t.Errorf("%d bytes came back, with the error %v", len(got), err)
	}

	// A part that is changed on its way is refused, and the upload is given up.
	store.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPut {
			r.Body = io.NopCloser(bytes.NewReader(make([]byte, r.ContentLength)))
		}
		server.ServeHTTP(w, r)
	})
	if err := s3.Upload(t.Context(), path, address, nil); err == nil || !strings.Contains(err.Error(), address) || !bytes.Equal(store.Get("object"), data) {
		t.Errorf("a spoilt upload gives %v", err)
	}
	for upload := range store.Client.ListIncompleteUploads(t.Context(), harness.Bucket, "object", true) {
		t.Errorf("left behind: %+v", upload)
	}

	// A transfer that always breaks off is no short file.
	store.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) { halves(w, r, server, false) })
	if _, err := download(t); err == nil || errors.Is(err, io.ErrUnexpectedEOF) || !strings.Contains(err.Error(), address+": the transfer broke off") {
		t.Errorf("got %v", err)
	}

	store.Intercept(nil)
	object, err := s3.Stat(t.Context(), address)
	check(t, err)
	reader := object.Open(t.Context(), 0)
	defer reader.Close()
	_, err = reader.Read(make([]byte, 1))
	check(t, err)
	store.Put("object", data[1:])
	if _, err := io.ReadAll(reader); !errors.Is(err, s3.ErrChanged) {
		t.Errorf("an object that changes half way gives %v", err)
	}

	// A swap whose reply is lost has happened.
	puts.Store(0)
	store.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPut && puts.Add(1) == 1 {
			server.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(w, r)
	})
	check(t, s3.Swap(t.Context(), s3.Object{Address: address + "2"}, []byte("mine")))
	if err := s3.Swap(t.Context(), s3.Object{Address: address + "2"}, []byte("yours")); !errors.Is(err, s3.ErrChanged) {
		t.Errorf("a second first write gives %v", err)
	}
}

func TestSettingsAreAWSsOwn(t *testing.T) {
	store := harness.StartS3(t, "")
	store.Put("object", []byte("x"))
	metadata := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the metadata service was asked") }))
	defer metadata.Close()
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata.URL)
	role := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"AccessKeyId": %q, "SecretAccessKey": %q, "Expiration": "2100-01-01T00:00:00Z"}`, harness.AccessKey, harness.SecretKey)
	}))
	defer role.Close()
	check(t, os.WriteFile(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"),
		fmt.Appendf(nil, "[work]\naws_access_key_id = %s\naws_secret_access_key = %s\n", harness.AccessKey, harness.SecretKey), 0o600))
	check(t, os.WriteFile(os.Getenv("AWS_CONFIG_FILE"), []byte("[profile boss]\nrole_arn = x\n"), 0o600))
	for settings, want := range map[string]string{
		"AWS_ACCESS_KEY_ID=":                                                     "no credentials were found",
		"AWS_SECRET_ACCESS_KEY=":                                                 "AWS_SECRET_ACCESS_KEY is not",
		"AWS_SECRET_ACCESS_KEY=wrong":                                            "signature",
		"AWS_ACCESS_KEY_ID= AWS_PROFILE=work":                                    "",
		"AWS_ACCESS_KEY_ID= AWS_PROFILE=typo":                                    "typo",
		"AWS_ACCESS_KEY_ID= AWS_PROFILE=boss":                                    "role_arn",
		"AWS_ACCESS_KEY_ID= AWS_CONTAINER_CREDENTIALS_FULL_URI=" + role.URL:      "",
		"AWS_ENDPOINT_URL=" + metadata.URL + " AWS_ENDPOINT_URL_S3=" + store.URL: "",
		"AWS_ENDPOINT_URL=" + strings.TrimPrefix(store.URL, "http://"):           "must be http://",
	} {
		t.Run("", func(t *testing.T) {
			for _, setting := range strings.Fields(settings) {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv(name, value)
			}
			if _, err := download(t); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("with %s: %v, want %q", settings, err, want)
			}
		})
	}
}
