package test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/test/harness"
)

func cut(t *testing.T, args ...string) (summary partition.Summary) {
	t.Helper()
	check(t, json.Unmarshal([]byte(harness.Hopfeed(t, append([]string{"partition", "--json"}, args...)...)), &summary))
	return summary
}

func TestPartitionCommand(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	harness.Hopfeed(t, "generate", in("g"), "--nodes", "800", "--types", "--links")
	first := cut(t, in("g"), in("a"), "--parts", "4", "--split", "train,valid_links", "--save-assignment", in("a.npy"))
	again := cut(t, in("g"), in("b"), "--assignment", in("a.npy"), "--replicate-topology")
	if harness.Open(t, in("a")).Assignment() != harness.Open(t, in("b")).Assignment() || first.Cut != again.Cut {
		t.Error("a saved assignment gives another cut")
	}
	if hashed := cut(t, in("a"), in("c"), "--parts", "4", "--method", "hash"); first.Cut > 0.2 || hashed.Cut < 0.7 {
		t.Errorf("multilevel cuts %v of the edges, and hash %v", first.Cut, hashed.Cut)
	}

	harness.Hopfeed(t, "generate", in("damaged"), "--nodes", "100")
	features := in("damaged/part-0/nodes-0.column-0")
	check(t, os.WriteFile(features, make([]byte, 100*32*4), 0o600))
	for want, args := range map[string][]string{
		"--parts":           {in("g"), in("new")},
		"0 parts":           {in("g"), in("new"), "--parts", "0"},
		"--force":           {in("g"), in("a"), "--parts", "2"},
		`split "training"`:  {in("g"), in("new"), "--parts", "2", "--split", "training"},
		"parts are 0 to 2":  {in("g"), in("new"), "--parts", "3", "--assignment", in("a.npy")},
		"not both":          {in("g"), in("new"), "--method", "hash", "--assignment", in("a.npy")},
		"nodes-0.column-0":  {in("damaged"), in("new"), "--parts", "2"},
		"not a hopfeed dat": {in("absent"), in("new"), "--parts", "2"},
	} {
		_, stderr, err := harness.Run(t, "cmd/hopfeed", append([]string{"partition"}, args...)...)
		if left, _ := filepath.Glob(in("*new*")); err == nil || !strings.Contains(stderr, want) || left != nil {
			t.Errorf("%v: left %v and said %q, want %q", args, left, stderr, want)
		}
	}
}

func TestCutOfARealGraph(t *testing.T) {
	edges := filepath.Join(harness.Root(t), "../shared/data/cora/edges.csv")
	if _, err := os.Stat(edges); err != nil {
		t.Skip("../shared is absent")
	}
	cora := t.TempDir()
	harness.Hopfeed(t, "import", cora, "--edges", edges, "--undirected")
	for parts, metis := range map[string]float64{"2": 0.036, "4": 0.062, "8": 0.103} {
		if summary := cut(t, cora, t.TempDir(), "--parts", parts, "--balance", "nodes"); summary.Cut > 1.25*metis {
			t.Errorf("%s parts: %v of the edges are cut, and by METIS %v", parts, summary.Cut, metis)
		}
	}
}
