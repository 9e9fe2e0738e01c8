package examples_test

import (
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/stat"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/dataset/npy"
	"example.com/hopfeed/test/harness"
)

var full = flag.Bool("accuracy", false, "train on the real graphs at full length, with five seeds each")

// The mean test accuracies of the same model on PyG's loader, and how far below ours may be.
const coraReference, facebookReference, margin = 0.790, 0.916, 0.015

// realGraph imports a graph of ../shared/data.
func realGraph(t *testing.T, name string, args ...string) string {
	from, dir := filepath.Join(harness.Root(t), "..", "shared", "data", name), filepath.Join(t.TempDir(), name)
	if _, err := os.Stat(from); err != nil {
		t.Skipf("the real graphs are absent: %v", err)
	}
	file := func(name string) string { return filepath.Join(from, name) }
	args = append(args, "--edges", file("edges.csv"), "--undirected", "--node-data", "feat="+file("feat.npy"),
		"--split", "train="+file("train.npy"), "--split", "test="+file("test.npy"))
	if name == "cora" {
		args = append(args, "--node-data", "label="+file("label.npy"))
	} else {
		args = append(args, "--nodes", file("nodes.csv"))
	}
	harness.Hopfeed(t, append([]string{"import", dir}, args...)...)
	return dir
}

// meanScore runs a trainer with five seeds, or with one unless -accuracy is set.
func meanScore(t *testing.T, score string, run func(seed string) string) float64 {
	var scores []float64
	for seed := 0; seed == 0 || *full && seed < 5; seed++ {
		scores = append(scores, figure(t, run(strconv.Itoa(seed)), score))
	}
	if *full {
		t.Logf("%s %.4f ± %.4f: %v", score, stat.Mean(scores, nil), stat.StdDev(scores, nil), scores)
	}
	return stat.Mean(scores, nil)
}

func onlyInFull(t *testing.T) {
	if !*full {
		t.Skip("takes a minute; make accuracy runs it")
	}
}

func TestAccuracyOnCora(t *testing.T) {
	dir := realGraph(t, "cora")
	got := meanScore(t, "test accuracy", func(seed string) string {
		return example(t, "graphsage", dir, "--batch-size", "64", "--epochs", "30", "--seed", seed)
	})
	if got < coraReference-margin {
		t.Errorf("accuracy %.4f, against %.4f with PyG", got, coraReference)
	}
}

func TestAccuracyOnFacebook(t *testing.T) {
	onlyInFull(t)
	dir := realGraph(t, "facebook")
	with := func(sampler string) float64 {
		return meanScore(t, "test accuracy", func(seed string) string {
			return example(t, "graphsage", dir, "--label", "page_type", "--sampler", sampler, "--seed", seed)
		})
	}
	if uniform, labor := with("uniform"), with("labor"); uniform < facebookReference-margin || labor < uniform-0.01 {
		t.Errorf("accuracy %.4f, and %.4f with LABOR, against %.4f with PyG", uniform, labor, facebookReference)
	}
}

func TestAccuracyWithEncodedFeatures(t *testing.T) {
	onlyInFull(t)
	for name, flags := range map[string][]string{"cora": {"--batch-size=64", "--epochs=30"}, "facebook": {"--label=page_type"}} {
		with := func(args ...string) float64 {
			dir := realGraph(t, name, args...)
			t.Log(name, args)
			return meanScore(t, "test accuracy", func(seed string) string {
				return example(t, "graphsage", append([]string{dir, "--seed", seed}, flags...)...)
			})
		}
		if exact, bytes, nibbles := with(), with("--encode=feat=int8"), with("--encode=feat=int4"); bytes < exact-0.005 || nibbles < exact-margin {
			t.Errorf("%s: accuracy %.4f with int8 and %.4f with int4, against %.4f", name, bytes, nibbles, exact)
		}
	}
}

func TestAccuracyOfLinksOnCora(t *testing.T) {
	onlyInFull(t)
	const edges = 5278
	var mrrs []float64
	got := meanScore(t, "test AUC", func(seed string) string {
		order := make([]int64, edges)
		for i, id := range rand.New(rand.NewPCG(uint64(seed[0]), 0)).Perm(edges) {
			order[i] = int64(id)
		}
		var splits []string
		for name, ids := range map[string][]int64{"test_links": order[:edges/10], "train_links": order[edges/10:]} {
			path := filepath.Join(t.TempDir(), name+".npy")
			if err := npy.Write(path, blocks.TensorOf(ids)); err != nil {
				t.Fatal(err)
			}
			splits = append(splits, "--edge-split", name+"="+path)
		}
		output := example(t, "links", realGraph(t, "cora", splits...), "--seed", seed)
		mrrs = append(mrrs, figure(t, output, "test MRR"))
		return output
	})
	t.Logf("test MRR %.4f: %v", stat.Mean(mrrs, nil), mrrs)
	if got < 0.89 {
		t.Errorf("AUC %.4f, against 0.91 with PyG", got)
	}
}

func TestAccuracyOfLearnedEmbeddingsOnFacebook(t *testing.T) {
	onlyInFull(t)
	cut := filepath.Join(t.TempDir(), "cut")
	harness.Hopfeed(t, "partition", realGraph(t, "facebook"), cut, "--parts", "2")
	url := harness.Serve(t, cut, harness.Options{Parts: 2}).URL()
	got := meanScore(t, "test accuracy", func(seed string) string {
		return example(t, "learnedembeddings", url, "--label", "page_type", "--table", "emb"+seed, "--seed", seed)
	})
	if got < 0.91 {
		t.Errorf("accuracy %.4f, against 0.925 with PyG", got)
	}
}
