// Package storage tests s3:// against a real server.
package storage

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"

	"example.com/hopfeed/test/harness"
)

const (
	at      = "s3://" + harness.Bucket + "/"
	request = `{"seeds": [8, 3], "fanouts": [10, 5], "rng_seed": 1, "features": ["feat"]}`
)

func check(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

// refused runs a command that must fail with all the words.
func refused(t *testing.T, command []string, words ...string) {
	t.Helper()
	_, complaint, err := harness.Run(t, "cmd/hopfeed", command...)
	if err == nil || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(complaint, word) }) {
		t.Errorf("hopfeed %s: %v: %s\nwant a failure with %q", command, err, complaint, words)
	}
}

func sampling(data string) []string {
	return []string{"sample", data, "--seeds=8,3", "--fanouts=10,5", "--rng-seed=1", "--features=feat"}
}

func generate(t *testing.T, dir string, seed int) string {
	harness.Hopfeed(t, "generate", dir, "--nodes=3000", "--features=200", "--force", fmt.Sprint("--seed=", seed))
	return dir
}

// same runs a command on two places, and compares what it prints.
func same(t *testing.T, command func(place string) []string, local, remote string) {
	t.Helper()
	if want, got := harness.Hopfeed(t, command(local)...), harness.Hopfeed(t, command(remote)...); got != want {
		t.Errorf("hopfeed %s prints\n%.500s\nwant\n%.500s", command(remote), got, want)
	}
}

func describing(data string) []string { return []string{"info", data, "--json"} }

// fetched returns the keys of the objects that have been read since the last call, but for manifests.
func fetched(store *harness.S3) (keys []string) {
	for _, line := range store.Requests() {
		if key, ok := strings.CutPrefix(line, "GET /"+harness.Bucket+"/"); ok && !strings.HasSuffix(key, "manifest.json") {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// features returns the key of a part's feature rows.
func features(store *harness.S3, prefix string, part int) string {
	keys := store.Keys(fmt.Sprintf("%s/part-%d/", prefix, part))
	return keys[slices.IndexFunc(keys, func(key string) bool { return strings.HasSuffix(key, "nodes-0.column-0") })]
}

func TestEveryCommandTakesABucket(t *testing.T) {
	store, here := harness.StartS3(t, ""), t.TempDir()+"/"
	for _, place := range []string{here, at} {
		generate(t, place+"whole", 1)
		harness.Hopfeed(t, "partition", place+"whole", place+"cut", "--parts=2")
		harness.Hopfeed(t, "encode", place+"cut", place+"small", "--encode=feat=int8")
		harness.Hopfeed(t, "export", place+"small", place+"files")
		harness.Hopfeed(t, "import", place+"again", place+"files", "--like", place+"whole")
		harness.Hopfeed(t, "verify", place+"again")
	}
	for _, name := range []string{"whole", "small", "again"} {
		store.Requests()
		same(t, describing, here+name, at+name)
		if keys := fetched(store); slices.Contains(keys, features(store, name, 0)) {
			t.Errorf("info fetched %q", keys)
		}
		same(t, sampling, here+name, at+name+"/")
	}
	if schema := harness.Hopfeed(t, "schema", at+"again"); !strings.Contains(schema, at+"files/") {
		t.Errorf("the kept schema is\n%s", schema)
	}
	if _, complaint, err := harness.Run(t, "cmd/sampler-bench", at+"cut", "--fanouts=5", "--batches=2"); err != nil {
		t.Error(err, complaint)
	}

	// Any tool can copy a data set into a bucket, and out of one.
	store.PutFolder("copied", here+"cut")
	same(t, sampling, here+"cut", at+"copied")
	for _, key := range store.Keys("cut/") {
		path := filepath.Join(here, "out", key)
		check(t, os.MkdirAll(filepath.Dir(path), 0o777))
		check(t, os.WriteFile(path, store.Get(key), 0o666))
	}
	same(t, sampling, here+"out/cut", at+"cut")
	generate(t, at+"copied", 2)
	if keys := store.Keys("copied/part-1"); keys != nil {
		t.Errorf("the replaced copy left %q", keys)
	}

	refused(t, []string{"generate", at + "whole"}, "already there", "--force")
	refused(t, []string{"generate", at + "files", "--force"}, "no part of a data set")
	refused(t, []string{"encode", at + "whole", at + "whole/", "--encode=feat=int8", "--force"}, "lost for good")
	refused(t, []string{"generate", "gs://graphs/x"}, "gs:// cannot be written")
	refused(t, []string{"generate", "s3://absent/x"}, `no bucket "absent"`)
	refused(t, describing(at+"nothing"), "not a hopfeed data set", at+"nothing/manifest.json")
	refused(t, []string{"serve", at + "cut", "--part=2", "--listen=127.0.0.1:0"}, "no part 2")
}

func TestAClusterStartsFromABucket(t *testing.T) {
	store, whole := harness.StartS3(t, ""), generate(t, t.TempDir(), 1)
	harness.Hopfeed(t, "partition", whole, at+"g", "--parts=3", "--method=hash")
	cluster := harness.NewCluster(t, at+"g", harness.Options{Parts: 3})
	var cache string
	for part, server := range cluster.Servers {
		cache = t.TempDir()
		server.Command = append(server.Command, "--cache-dir", cache)
		store.Requests()
		server.Start()
		harness.Eventually(t, func() error { _, _, err := server.Do(http.MethodGet, "/healthz", ""); return err })
		want := slices.Concat(store.Keys(fmt.Sprintf("g/part-%d/", part)), store.Keys("g/shared/"))
		if got := fetched(store); !slices.Equal(got, want) {
			t.Errorf("the server of part %d fetched %q, want %q", part, got, want)
		}
	}
	cluster.Start()
	want := harness.Serve(t, whole, harness.Options{}).Servers[0].Post("/sample", request)
	same(t, sampling, whole, cluster.URL())

	// A restart fetches what is missing or damaged, and nothing else.
	last, damaged, missing := cluster.Servers[2], features(store, "g", 2), store.Keys("g/shared/")[0]
	last.Kill()
	for key, spoil := range map[string]func(string) error{
		missing: os.Remove,
		damaged: func(path string) error { return os.WriteFile(path, make([]byte, len(store.Get(damaged))), 0o666) },
	} {
		paths, _ := filepath.Glob(cache + "/*" + strings.TrimPrefix(key, "g"))
		check(t, spoil(paths[0]))
	}
	store.Requests()
	if cluster.Start(); !slices.Equal(fetched(store), []string{damaged, missing}) {
		t.Errorf("the restart did not fetch just %s and %s", damaged, missing)
	}
	if got := last.Post("/sample", request); !bytes.Equal(got, want) {
		t.Errorf("the cluster answers %.200s", got)
	}
}

func TestTablesGoThroughABucket(t *testing.T) {
	store, state := harness.StartS3(t, ""), t.TempDir()
	rows := filepath.Join(t.TempDir(), "rows.npy")
	place := []string{"--at", generate(t, at+"g", 1), "--state", state, "--mutable=feat"}
	table := func(args ...string) []string { return slices.Concat([]string{"table"}, args, place) }
	for _, args := range [][]string{
		{"export", "feat", rows}, {"load", "first", "--data", rows}, {"checkpoint", "first", at + "saved"}, {"restore", "second", at + "saved"},
	} {
		harness.Hopfeed(t, table(args...)...)
	}
	same(t, func(name string) []string { return table("get", name, "--ids=0,2999") }, "feat", "second")
	saved := store.Get("saved")
	saved[len(saved)/2]++
	store.Put("saved", saved)
	refused(t, table("restore", "third", at+"saved"), at+"saved")
	refused(t, table("restore", "third", at+"absent"), at+"absent", "does not exist")
}

func TestDamageIsNamed(t *testing.T) {
	store := harness.StartS3(t, "")
	key := features(store, strings.TrimPrefix(generate(t, at+"g", 1), at), 0)
	good := store.Get(key)
	for _, c := range []struct {
		data  []byte
		words string
	}{{append([]byte{^good[0]}, good[1:]...), "checksum"}, {good[1:], "bytes"}, {nil, "incomplete"}} {
		if store.Put(key, c.data); c.data == nil {
			check(t, store.Client.RemoveObject(t.Context(), harness.Bucket, key, minio.RemoveObjectOptions{}))
		}
		refused(t, []string{"serve", at + "g", "--no-verify", "--listen=127.0.0.1:0"}, at+key, c.words)
		refused(t, []string{"verify", at + "g"}, at+key, c.words)
	}
	store.Put(key, good)
	same(t, sampling, generate(t, t.TempDir(), 1), at+"g")
}

func TestACopyGoesOnWhereItStopped(t *testing.T) {
	store := harness.StartS3(t, "")
	harness.Hopfeed(t, "generate", at+"g", "--nodes=3000", "--features=1000")
	key := features(store, "g", 0)
	var starts sync.Map
	store.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		var start int
		if _, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d", &start); err == nil && start > 8<<20 {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		server.ServeHTTP(w, r)
	})
	refused(t, sampling(at+"g"), at+key)
	store.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		starts.Store(r.URL.Path+" "+strings.Split(r.Header.Get("Range"), "-")[0], true)
		server.ServeHTTP(w, r)
	})
	harness.Hopfeed(t, sampling(at+"g")...)
	if _, again := starts.Load("/" + harness.Bucket + "/" + key + " bytes=0"); again {
		t.Error("the file was fetched from its start again")
	}
}

// before calls do once, ahead of the first request with the method whose path has the text.
func before(store *harness.S3, method, text string, do func()) {
	var once atomic.Bool
	store.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == method && strings.Contains(r.URL.Path, text) && once.CompareAndSwap(false, true) {
			do()
		}
		server.ServeHTTP(w, r)
	})
}

func TestReplacingNeverMixesImports(t *testing.T) {
	store := harness.StartS3(t, "")
	first, second := generate(t, t.TempDir(), 1), generate(t, t.TempDir(), 2)
	replace := func(seed int) []string {
		return []string{"generate", at + "g", "--nodes=3000", "--features=200", "--force", fmt.Sprint("--seed=", seed)}
	}
	elsewhere := func(seed int) func() { // as a writer on another host
		p := harness.NewProcess(t, append([]string{harness.Binary(t, "cmd/hopfeed")}, replace(seed)...)...)
		p.Env = []string{"HOPFEED_CACHE_DIR=" + t.TempDir(), "AWS_ENDPOINT_URL=" + store.Direct}
		return func() { p.Start(); p.Wait() }
	}
	generate(t, at+"g", 1)
	objects := len(store.Keys("g/"))

	// A reader whose import is replaced half way starts over.
	before(store, http.MethodGet, "nodes-0.column-0", elsewhere(2))
	same(t, sampling, second, at+"g")

	// A writer that never gets to the manifest leaves the data set as it was.
	store.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "manifest.json") {
			w.WriteHeader(http.StatusForbidden)
		} else {
			server.ServeHTTP(w, r)
		}
	})
	refused(t, replace(3), at+"g/manifest.json")
	harness.Hopfeed(t, "verify", at+"g")
	same(t, sampling, second, at+"g")

	// Of two writers, the later to finish is refused.
	before(store, http.MethodPut, "manifest.json", elsewhere(1))
	refused(t, replace(4), "another process has written")
	same(t, sampling, first, at+"g")

	// So is one whose uploads the other has cleared away, though the manifest is the same again.
	var lists atomic.Int64
	again := elsewhere(1)
	store.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Query().Has("list-type") && lists.Add(1) == 2 {
			again()
		}
		server.ServeHTTP(w, r)
	})
	refused(t, replace(5), "another process has written")
	harness.Hopfeed(t, "verify", at+"g")

	// Neither the bucket nor the cache keeps what is no longer named.
	if got := store.Keys("g/"); len(got) != objects {
		t.Errorf("the bucket has %q, want %d objects", got, objects)
	}
	if cached, _ := filepath.Glob(os.Getenv("HOPFEED_CACHE_DIR") + "/*/*/*"); len(cached) != objects-1 {
		t.Errorf("the cache has %q, want %d files", cached, objects-1)
	}
}
