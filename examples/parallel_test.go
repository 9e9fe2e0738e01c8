package examples_test

import (
	"encoding/csv"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"example.com/hopfeed/examples/internal/parallel"
	"example.com/hopfeed/examples/internal/program"
	"example.com/hopfeed/examples/internal/sage"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/test/harness"
)

// startWorker starts one of three workers, whose epochs have 4 steps.
func startWorker(t *testing.T, url string, rank int, args ...string) *harness.Process {
	p := harness.NewProcess(t, slices.Concat([]string{
		harness.Binary(t, "examples/dataparallel"), url, "--workers", "3", "--rank", strconv.Itoa(rank),
		"--batch-size", "64", "--hidden", "16", "--fanouts", "5,5", "--epochs", "3",
	}, args)...)
	p.Start()
	return p
}

func finish(t *testing.T, workers ...*harness.Process) {
	t.Helper()
	for _, p := range workers {
		if status := p.Wait(); status != 0 {
			t.Fatalf("a worker ended with status %d", status)
		}
	}
}

// averaged trains in this process, on the mean gradient of some ranks' batches.
func averaged(t *testing.T, dir string, ranks ...int) *sage.Model {
	job := parallel.Job{
		Feature: "feat", Label: "label", Workers: 3, BatchSize: 64,
		Settings: sage.Settings{Fanouts: []int{5, 5}, Hidden: 16, LR: 0.01, Epochs: 3},
	}
	src, err := program.Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	defer src.Close()
	model, err := job.NewModel(src)
	if err != nil {
		t.Fatal(err)
	}
	optimizer := sage.Adam{LR: job.LR, WeightDecay: sage.WeightDecay}
	for n := range job.Epochs {
		var epochs []*loader.Epoch
		steps := 0
		for _, rank := range ranks {
			l, err := loader.New(src, job.Batches(rank))
			if err != nil {
				t.Fatal(err)
			}
			defer l.Close()
			epochs, steps = append(epochs, l.Epoch(t.Context(), n)), l.Len()
		}
		for range steps {
			mean := make([]float32, len(model.Params))
			for _, epoch := range epochs {
				for i, g := range job.Gradient(model, <-epoch.C) {
					mean[i] += g / float32(len(ranks))
				}
			}
			optimizer.Step(model.Params, mean)
		}
	}
	return model
}

func TestWorkersEqualOneProcessThatAverages(t *testing.T) {
	whole, cut := twoParts(t)
	url := harness.Serve(t, cut, harness.Options{Parts: 2}).URL()
	for name, c := range map[string]struct {
		backup, lastDelay string
		counted           []int
	}{
		"all":         {"0", "0s", []int{0, 1, 2}},
		"but-slowest": {"1", "1h", []int{0, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			saved := filepath.Join(t.TempDir(), "model.json")
			finish(t, startWorker(t, url, 2, "--table", name, "--backup", c.backup, "--delay", c.lastDelay, "--save", saved),
				startWorker(t, url, 0, "--table", name, "--backup", c.backup),
				startWorker(t, url, 1, "--table", name, "--backup", c.backup))
			if difference := largestDifference(t, load(t, saved).Params, averaged(t, whole, c.counted...).Params); !(difference < 1e-5) {
				t.Errorf("the parameters differ by up to %g", difference)
			}
		})
	}
}

func TestJobOutlivesAWorkerAndTheServer(t *testing.T) {
	dir, saved := harness.Generate(t, communities), filepath.Join(t.TempDir(), "model.json")
	cluster := harness.Serve(t, dir, harness.Options{State: true})
	src, err := program.Open(t.Context(), cluster.URL())
	if err != nil {
		t.Fatal(err)
	}
	defer src.Close()
	await := func(step int64) {
		harness.Eventually(t, func() error {
			_, err := src.AwaitStep(t.Context(), "params", step).Wait(t.Context())
			return err
		})
	}
	workers := []*harness.Process{
		startWorker(t, cluster.URL(), 0, "--save", saved), startWorker(t, cluster.URL(), 1), startWorker(t, cluster.URL(), 2, "--delay", "100ms"),
	}
	await(2)
	workers[2].Kill()
	workers[2].Start()
	await(6)
	cluster.Servers[0].Kill()
	cluster.Start()
	finish(t, workers...)
	if difference := largestDifference(t, load(t, saved).Params, averaged(t, dir, 0, 1, 2).Params); !(difference < 1e-5) {
		t.Errorf("the parameters differ by up to %g from those of an undisturbed job", difference)
	}
}

func TestStudyWritesItsResultsAndResumes(t *testing.T) {
	out := t.TempDir()
	args := []string{
		harness.Generate(t, communities), "--out", out, "--workers", "3", "--backups", "0,1", "--stragglers", "none,dies", "--seeds", "1",
		"--epochs", "2", "--batch-size", "64", "--hidden", "16", "--step-time", "10ms", "--parallel", "2", "--max-overhead", "1",
	}
	example(t, "stragglers", args...)
	if err := os.Remove(filepath.Join(out, "runs", "none-b1-seed0.json")); err != nil {
		t.Fatal(err)
	}
	if output := example(t, "stragglers", args...); !strings.HasPrefix(output, "1 of 4 runs to do") {
		t.Errorf("after one run was removed:\n%s", output)
	}
	if _, stderr, err := harness.Run(t, "examples/stragglers", append(args, "--retry")...); err == nil || !strings.Contains(stderr, "another --out") {
		t.Errorf("other settings in the same folder: %v, %s", err, stderr)
	}

	open := func(name string) *os.File {
		file, err := os.Open(filepath.Join(out, name))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	rows, err := csv.NewReader(open("runs.csv")).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, row := range rows[1:] {
		got = append(got, strings.Join(row[:4], " ")+" "+row[slices.Index(rows[0], "batches_used_percent")])
	}
	if want := []string{"none 0 0 true 100.000", "none 1 0 true 66.667", "dies 0 0 false ", "dies 1 0 true 66.667"}; !slices.Equal(got, want) {
		t.Errorf("the runs are %q, want %q", got, want)
	}
	for _, name := range []string{"accuracy-by-time.png", "accuracy-by-epochs.png", "measures-by-b.png"} {
		if _, err := png.Decode(open(name)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
