package updates

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/hopfeed/test/harness"
)

const (
	addForty    = `{"nodes": {"ids": [40], "data": {"feat": [40.5]}}, "edges": {"pairs": [[40, 3]], "data": {"w": [7]}}, "client": "c", "seq": 1}`
	removeTwo   = `{"remove_nodes": [2]}`
	aroundThree = `{"seeds": [3], "fanouts": [-1], "rng_seed": 1, "edge_ids": true, "features": ["feat"], "edge_features": ["w"]`
)

func at(version int) string { return fmt.Sprintf(`%s, "version": %d}`, aroundThree, version) }

// expectHistory checks the versions that addForty and removeTwo make.
func expectHistory(t *testing.T, s *harness.Server) {
	t.Helper()
	expect(t, s, "POST /sample", at(2), 200, `"version":2,"nodes":[3,40]`, `"edge_ids":[16]`, `"data":[3.5,40.5]`, `"data":[7]`)
	expect(t, s, "POST /sample", at(1), 200, `"version":1,"nodes":[3,2,40]`, `"edge_ids":[2,16]`, `"data":[3.5,2.5,40.5]`, `"data":[2,7]`)
	expect(t, s, "POST /sample", at(0), 200, `"version":0,"nodes":[3,2]`)
	expect(t, s, "POST /walk", `{"starts": [40], "length": 2, "version": 1}`, 200, `"version":1,"nodes":[40,3,4]`)
	expect(t, s, "POST /pull", `{"table": "feat", "ids": [2], "version": 2}`, 400, "unknown id 2")
	expect(t, s, "POST /sample", `{"fanouts": [1], "epoch": {"all_nodes": true, "batch_size": 1}, "version": 1}`, 200, `"num_seeds":17,"version":1`)
	expect(t, s, "GET /info?version=1", "", 200, `"version":1`, `"nodes":17`, `"live":{`)
}

func TestVersionsOutlastCompactionsAndRestarts(t *testing.T) {
	t.Parallel()
	s := serveAlone(t, importRing(t, "", 1))
	expect(t, s, "POST /update", addForty, 200, `{"version":1,"first_edge_id":16}`)
	expect(t, s, "POST /update", `{"edges": {"pairs": [[3, 4], [99, 3]], "data": {"w": [1, 2]}}}`, 400, "99")
	expect(t, s, "POST /update", removeTwo, 200, `{"version":2}`)
	restart := func() { s.Kill(); s.Start(); s.WaitReady() }
	for _, step := range []func(){func() {}, restart, func() { expect(t, s, "POST /compact", "", 200, `"compacted_version":2`, `"log_bytes":0`) }, restart} {
		step()
		expect(t, s, "POST /update", addForty, 200, `{"version":1,"first_edge_id":16}`)
		expect(t, s, "POST /sample", aroundThree+"}", 200, `"version":2`)
		expectHistory(t, s)
	}
	expect(t, s, "GET /metrics", "", 200, "hopfeed_live_version 2\n", "hopfeed_live_log_writable 1\n")
	expect(t, s, "GET /files/manifest.json", "", 409, "takes updates")
	if reply := expect(t, s, "GET /cluster", "", 200, `"live":true`); strings.Contains(reply, `"dir"`) {
		t.Errorf("a client would map the import: %s", reply)
	}

	static := harness.Serve(t, unpack(t, expect(t, s, "GET /snapshot?version=1", "", 200)), harness.Options{}).Servers[0]
	expect(t, static, "POST /sample", at(1), 200, expect(t, s, "POST /sample", at(1), 200))
	expect(t, static, "POST /sample", at(0), 410, "version_gone")
	expect(t, static, "POST /update", removeTwo, 409, "--live")

	gateway := harness.Serve(t, s.URL, harness.Options{}).Servers[0]
	expect(t, gateway, "POST /update", `{"edges": {"pairs": [[5, 3]], "data": {"w": [1]}}}`, 200, `{"version":3,"first_edge_id":17}`)
	expect(t, gateway, "POST /sample", aroundThree+"}", 200, `"nodes":[3,40,5]`)
	expectHistory(t, gateway)
	expect(t, s, "POST /sample", at(4), 400, "the latest is 3")
}

func unpack(t *testing.T, archive string) (dir string) {
	dir = t.TempDir()
	for files := tar.NewReader(strings.NewReader(archive)); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return dir
		}
		must(t, err)
		data, err := io.ReadAll(files)
		path := filepath.Join(dir, header.Name)
		must(t, errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)))
	}
}

func TestATornLogIsMendedAndADamagedOneRefused(t *testing.T) {
	t.Parallel()
	s := serveAlone(t, importRing(t, "", 1))
	for _, update := range []string{addForty, removeTwo, `{"remove_nodes": [9]}`} {
		expect(t, s, "POST /update", update, 200)
	}
	s.Kill()
	paths, _ := filepath.Glob(filepath.Join(stateOf(s), "log", "*.updates"))
	whole, err := os.ReadFile(paths[0])
	must(t, err)

	damaged := slices.Clone(whole)
	damaged[bytes.Index(damaged, []byte("feat"))]++
	must(t, os.WriteFile(paths[0], damaged, 0o600))
	expectNoStart(t, s.Process, "is damaged")

	must(t, os.WriteFile(paths[0], whole[:len(whole)-9], 0o600))
	s.Start()
	s.WaitReady()
	expectHistory(t, s)
	expect(t, s, "POST /update", `{"remove_nodes": [9]}`, 200, `{"version":3}`)
	expect(t, s, "POST /compact", "", 200)
	expect(t, s, "POST /update", `{"remove_nodes": [10]}`, 200, `{"version":4}`)
	s.Kill()

	serve := func(dir string, args ...string) *harness.Process {
		return harness.NewProcess(t, append([]string{s.Command[0], "serve", dir, "--listen", "127.0.0.1:0", "--state", stateOf(s)}, args...)...)
	}
	expectNoStart(t, serve(s.Command[2]), "serve it with --live")
	expectNoStart(t, serve(importRing(t, "n", 1), "--live"), "belong to")
	expectNoStart(t, serve(s.Command[2], "--live", "--kafka", harness.FreeAddress(t), "--topic", "graph"), "without --kafka")
	must(t, os.RemoveAll(filepath.Join(stateOf(s), "graph")))
	expectNoStart(t, s.Process, "lacks its updates 1 to 3")
}

func TestARemovedNodeLeavesNoBytesOnceItsVersionsExpire(t *testing.T) {
	t.Parallel()
	s := serveAlone(t, importRing(t, "n", 1), "--keep-versions", "1ms", "--mutable", "feat")
	const feat, pushed, embedding = 123456.75, 234567.25, 345678.5
	secrets := [][]byte{[]byte("a-private-id")}
	for _, value := range []float64{feat, pushed, embedding} {
		secrets = append(secrets, binary.LittleEndian.AppendUint64(nil, math.Float64bits(value)))
	}
	expect(t, s, "POST /update", fmt.Sprintf(`{"nodes": {"ids": ["a-private-id"], "data": {"feat": [%f]}}}`, feat), 200)
	expect(t, s, "PUT /tables/emb", `{"dtype": "float64", "shape": []}`, 200)
	for table, value := range map[string]float64{"feat": pushed, "emb": embedding} {
		expect(t, s, "POST /push", fmt.Sprintf(`{"table": %q, "op": "assign", "ids": ["a-private-id", "n1"], "data": [%f, 9]}`, table, value), 200)
	}
	for _, secret := range secrets {
		if len(filesWith(stateOf(s), secret)) == 0 {
			t.Fatalf("%q was never stored", secret)
		}
	}
	expect(t, s, "POST /compact", "", 200)
	expect(t, s, "POST /update", `{"remove_nodes": ["a-private-id"]}`, 200)
	await(t, s, "GET /info?version=1", "", 410, "version_gone")
	harness.Eventually(t, func() error {
		for _, secret := range secrets {
			if paths := filesWith(stateOf(s), secret); len(paths) > 0 {
				return fmt.Errorf("%q is still in %s", secret, paths)
			}
		}
		return nil
	})
	expect(t, s, "POST /pull", `{"table": "emb", "ids": ["n1"]}`, 200, `"data":[9]`)
	expect(t, s, "POST /pull", `{"table": "emb", "ids": ["a-private-id"]}`, 400, "has been removed")
}
