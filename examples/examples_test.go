package examples_test

import (
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/examples/internal/sage"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/internal/dataset/npy"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/test/harness"
)

// example runs a program that must succeed, and returns what it printed.
func example(t *testing.T, name string, args ...string) string {
	t.Helper()
	stdout, stderr, err := harness.Run(t, "examples/"+name, args...)
	if err != nil {
		t.Fatalf("%s %s: %v\n%s%s", name, strings.Join(args, " "), err, stdout, stderr)
	}
	return stdout
}

// figure returns the number that follows some words of a program's output.
func figure(t *testing.T, output, words string) float64 {
	t.Helper()
	match := regexp.MustCompile(words + ` ([0-9.]+)`).FindStringSubmatch(output)
	if match == nil {
		t.Fatalf("no %q in:\n%s", words, output)
	}
	value, err := strconv.ParseFloat(match[1], 64)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func load(t *testing.T, path string) *sage.Model {
	t.Helper()
	model, err := sage.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func largestDifference(t *testing.T, a, b []float32) (largest float64) {
	t.Helper()
	if len(a) != len(b) {
		t.Fatalf("%d values against %d", len(a), len(b))
	}
	for i := range a {
		largest = max(largest, math.Abs(float64(a[i]-b[i])))
	}
	return largest
}

// communities has four classes, so a guess is right a quarter of the time.
var communities = generate.Options{Nodes: 2000, Degree: 10, Features: 16, Classes: 4, CommunitySize: 100, Train: 0.3, Weights: true, Links: true}

// twoParts returns a generated data set, and the same cut in two.
func twoParts(t *testing.T) (whole, cut string) {
	whole = harness.Generate(t, communities)
	return whole, harness.Partition(t, harness.Open(t, whole), 2, partition.WriteOptions{})
}

func TestTrainersLearnTheSameFromAFolderAndACluster(t *testing.T) {
	whole, cut := twoParts(t)
	url := harness.Serve(t, cut, harness.Options{Parts: 2}).URL()
	for name, score := range map[string]string{"graphsage": "test accuracy", "links": "test AUC"} {
		t.Run(name, func(t *testing.T) {
			saved := filepath.Join(t.TempDir(), "model.json")
			args := []string{"--epochs", "2", "--hidden", "16", "--batch-size", "64", "--fanouts", "5,5", "--save", saved}
			got := figure(t, example(t, name, append(args, whole)...), score)
			local := load(t, saved)
			if got < 0.7 {
				t.Errorf("%s is %v", score, got)
			}
			example(t, name, append(args, url)...)
			if difference := largestDifference(t, local.Params, load(t, saved).Params); difference != 0 {
				t.Errorf("the parameters differ by up to %g over HTTP", difference)
			}
		})
	}
	t.Run("learnedembeddings", func(t *testing.T) {
		output := example(t, "learnedembeddings", url, "--epochs", "10", "--hidden", "16", "--width", "16", "--batch-size", "64")
		if got := figure(t, output, "test accuracy"); got < 0.7 {
			t.Errorf("test accuracy is %v", got)
		}
	})
}

func TestCustomSamplerGivesTheSameBatchesWhereverItRuns(t *testing.T) {
	whole, cut := twoParts(t)
	want := example(t, "customsampler", whole)
	if other := example(t, "customsampler", whole, "--least", "0.9"); other == want {
		t.Errorf("the sampler's threshold changes nothing: %s", want)
	}
	stock := harness.Serve(t, cut, harness.Options{Parts: 2})
	if got := example(t, "customsampler", stock.URL()); got != want {
		t.Errorf("against stock servers: %s in process: %s", got, want)
	}
	if _, stderr, err := harness.Run(t, "examples/customsampler", stock.URL(), "--on-server"); err == nil || !strings.Contains(stderr, `"trusted"`) {
		t.Errorf("stock servers should not know the sampler by name: %v, %s", err, stderr)
	}
	own := harness.Serve(t, cut, harness.Options{Parts: 2, Package: "examples/customsampler/server"})
	if got := example(t, "customsampler", own.URL(), "--on-server"); got != want {
		t.Errorf("in the user's servers: %s in process: %s", got, want)
	}
}

func TestInferenceEqualsTheModelOnTheWholeGraph(t *testing.T) {
	whole, cut := twoParts(t)
	model, saved, output := sage.New(1, 16, 8, 8, 4), filepath.Join(t.TempDir(), "model.json"), filepath.Join(t.TempDir(), "out.npy")
	if err := model.Save(saved); err != nil {
		t.Fatal(err)
	}
	want := onWholeGraph(t, model, whole)
	for _, data := range []string{whole, harness.Serve(t, cut, harness.Options{Parts: 2}).URL()} {
		example(t, "inference", data, saved, output, "--batch-edges", "300")
		got, err := npy.Read(output)
		if err != nil {
			t.Fatal(err)
		}
		if difference := largestDifference(t, got.Float32s(), want); !(difference < 1e-5) {
			t.Errorf("%s: the outputs differ by up to %g", data, difference)
		}
	}
}

// onWholeGraph is a plain twin of the model. It reads the stored lists, and no batch.
func onWholeGraph(t *testing.T, model *sage.Model, dir string) []float32 {
	g := harness.Open(t, dir)
	nodes, lists := g.NodeTypes[0], g.EdgeTypes[0].Lists(graph.In, 0)
	x, params := blocks.Tensor{DType: blocks.Float32, Data: nodes.Column("feat").Part(0)}.Float32s(), model.Params
	for layer := range model.Depth() {
		in, out := model.Widths[layer], model.Widths[layer+1]
		var y []float32
		for node := range nodes.Count {
			neighbors := lists.Neighbors[lists.Offsets[node]:lists.Offsets[node+1]]
			joined := slices.Concat(x[node*in:][:in], make([]float32, in), []float32{1})
			for _, neighbor := range neighbors {
				for i, value := range x[int(neighbor)*in:][:in] {
					joined[in+i] += value / float32(len(neighbors))
				}
			}
			for j := range out {
				var sum float32
				for i, value := range joined {
					sum += value * params[i*out+j]
				}
				if layer < model.Depth()-1 {
					sum = max(sum, 0)
				}
				y = append(y, sum)
			}
		}
		x, params = y, params[(2*in+1)*out:]
	}
	return x
}

func TestMistakesAreNamed(t *testing.T) {
	dir := harness.Generate(t, communities)
	narrow := filepath.Join(t.TempDir(), "narrow.json")
	if err := sage.New(0, 3, 2).Save(narrow); err != nil {
		t.Fatal(err)
	}
	for want, command := range map[string][]string{
		`"colour"`:               {"graphsage", dir, "--label", "colour"},
		`"feat"`:                 {"graphsage", dir, "--label", "feat"},
		`"best"`:                 {"graphsage", dir, "--sampler", "best"},
		"--hidden (0)":           {"graphsage", dir, "--hidden", "0"},
		"one type of node":       {"graphsage", harness.Generate(t, generate.Options{Nodes: 100, Types: true})},
		`"test" lists no edges`:  {"links", dir, "--test", "test"},
		`"train" lists no edges`: {"links", dir, "--train", "train"},
		"reads 3 features":       {"inference", dir, narrow, narrow + ".npy"},
		"is not a model":         {"inference", dir, filepath.Join(dir, "manifest.json"), narrow + ".npy"},
		"give its URL":           {"dataparallel", dir},
		"must be 0 to 3":         {"stragglers", dir, "--workers", "4"},
	} {
		_, stderr, err := harness.Run(t, "examples/"+command[0], command[1:]...)
		if err == nil || !strings.Contains(stderr, want) || strings.Contains(stderr, "goroutine") {
			t.Errorf("%v: error %v, and %s is not named in: %s", command, err, want, stderr)
		}
	}
}
