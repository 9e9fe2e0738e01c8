package updates

import (
	"archive/zip"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"example.com/hopfeed/test/harness"
)

// stored unpacks what release 0.2.0 wrote, and returns the path of each of its entries. The file is
// a promise to users' folders: never write it again.
func stored(t *testing.T) func(name string) string {
	archive, err := zip.OpenReader("testdata/stored-2.zip")
	must(t, err)
	defer archive.Close()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, archive))
	return func(name string) string { return filepath.Join(dir, name) }
}

// The state has addForty and removeTwo in a compaction, an edge from 5 to 3 in its log, and a table.
func TestAStoredLiveStateOpensWhole(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no --live")
	}
	path := stored(t)
	s := harness.Serve(t, path("ring"), harness.Options{Args: []string{"--live", "--state", path("state"), "--keep-versions", "876000h"}}).Servers[0]
	expectHistory(t, s)
	expect(t, s, "POST /sample", aroundThree+"}", 200, `"version":3,"nodes":[3,40,5]`)
	expect(t, s, "POST /update", addForty, 200, `{"version":1,"first_edge_id":16}`)
	expect(t, s, "POST /pull", `{"table": "emb", "ids": [40, 3]}`, 200, `"data":[9.25,0]`)
}

func TestAStoredSnapshotAndCheckpointOpenWhole(t *testing.T) {
	t.Parallel()
	path := stored(t)
	s := harness.Serve(t, path("snapshot"), harness.Options{}).Servers[0]
	expect(t, s, "POST /sample", at(2), 200, `"version":2,"nodes":[3,40]`, `"edge_ids":[16]`, `"data":[3.5,40.5]`, `"data":[7]`)
	expect(t, s, "POST /pull", `{"table": "feat", "ids": [2]}`, 400, "unknown id 2")
	harness.Hopfeed(t, "table", "restore", "emb", path("emb"), "--at", s.URL)
	expect(t, s, "POST /pull", `{"table": "emb", "ids": [40, 3]}`, 200, `"data":[9.25,0]`)
}

// It has references, text, encodings, and a split with times and labels, in two parts.
func TestAStoredDatabaseOpensWhole(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, stored(t)("database"), harness.Options{Parts: 2}).Servers[0]
	expect(t, s, "POST /sample", `{"split": "train", "fanouts": [-1], "time": "time", "features": ["orders:total", "users:age"], "labels": ["y"]}`,
		200, `"nodes":{"users":[7,7],"orders":[1,1,2]}`, `"data":[20.5,20.5]`, `"data":[1.5,1.5,2.5]`, `"data":[1,0]`)
	expect(t, s, "POST /text", `{"column": "users:note", "ids": [9]}`, 200, "second user")
}
