package store

import (
	"math"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/table"
)

func synchronous(workers, backup int) *table.Spec {
	spec := floats()
	spec.Rows, spec.Optimizer, spec.Sync = 1, &table.Optimizer{Name: "sgd", LR: 1}, &table.Sync{Workers: workers, Backup: backup}
	return spec
}

func vote(worker int, step int64, value float32) Call {
	call := push(table.Gradient, []int64{0}, value)
	call.Worker, call.Step = worker, step
	return call
}

func TestEveryStepTakesItsFirstGradientsOnce(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		if err != nil {
			t.Fatal(err)
		}
		n := rapid.IntRange(1, 5).Draw(t, "workers")
		b := rapid.IntRange(0, n-1).Draw(t, "backup")
		s := openStore(t, table.Options{State: dir, NoSync: true, LogBytes: 1}, synchronous(n, b))
		type ballot struct {
			worker int
			step   int64
		}
		verdicts, reports := map[ballot]bool{}, make([]table.WorkerReport, n)
		working := make([]int64, n) // the step that each worker last pulled
		var step int64
		var row float32
		var open []float32
		t.Repeat(map[string]func(*rapid.T){
			"pull":    func(t *rapid.T) { working[rapid.IntRange(0, n-1).Draw(t, "worker")] = step },
			"restart": func(*rapid.T) { s.reopen() },
			"push": func(t *rapid.T) {
				w := rapid.IntRange(0, n-1).Draw(t, "worker")
				value := float32(60 * rapid.IntRange(-9, 9).Draw(t, "value")) // every mean is whole
				first, repeated := verdicts[ballot{w, working[w]}]
				switch {
				case repeated:
				case working[w] == step:
					first, open = true, append(open, value)
					reports[w].Accepted++
				default:
					reports[w].Dropped, reports[w].LateSteps = reports[w].Dropped+1, reports[w].LateSteps+step-working[w]
				}
				if verdicts[ballot{w, working[w]}] = first; len(open) == n-b {
					for _, g := range open {
						row -= g / float32(n-b)
					}
					step, open = step+1, nil
				}
				if got, want := s.must(vote(w, working[w], value)).Receipt, (table.Receipt{Accepted: first, Repeated: repeated, Step: step}); got != want {
					t.Fatalf("got %+v, want %+v", got, want)
				}
			},
			"retry all": func(t *rapid.T) {
				for old, first := range verdicts {
					if got := s.must(vote(old.worker, old.step, 1)).Receipt; got != (table.Receipt{Accepted: first, Repeated: true, Step: step}) {
						t.Fatalf("%+v again got %+v; its first verdict was %v", old, got, first)
					}
				}
			},
			"": func(t *rapid.T) {
				info := s.info()
				if got := s.pull(0)[0]; got != row || info.Step != step {
					t.Fatalf("row %v at step %d, want %v at %d", got, info.Step, row, step)
				}
				for w, got := range info.Workers {
					want := reports[w]
					if got.Accepted != want.Accepted || got.Dropped != want.Dropped || got.LateSteps != want.LateSteps ||
						got.Missed+got.Accepted-step > 1 || got.Missed+got.Accepted < step {
						t.Fatalf("worker %d has %+v at step %d, want %+v", w, got, step, want)
					}
				}
			},
		})
	})
}

func TestWorkersTogetherEqualOneProcessThatAverages(t *testing.T) {
	spec := synchronous(4, 0)
	spec.Optimizer = &table.Optimizer{Name: "adam", LR: 0.1}
	together, alone := openStore(t, table.Options{}, spec), openStore(t, table.Options{}, &table.Spec{DType: spec.DType, Optimizer: spec.Optimizer})
	for step := range int64(50) {
		var sum float32
		for turn := range 4 {
			w := (turn + int(step)) % 4
			g := together.pull(0)[0] - float32(math.Sin(float64(step)+float64(w))) - 2
			sum += g
			together.must(vote(w, step, g))
		}
		alone.must(push(table.Gradient, []int64{0}, sum/4))
	}
	if got, want := together.pull(0)[0], alone.pull(0)[0]; math.Abs(float64(got-want)) > 1e-5 || want < 1 {
		t.Errorf("four workers reach %v, one process %v", got, want)
	}
}

func TestTheLastStepsCloseAsWorkersLeave(t *testing.T) {
	s := openStore(t, table.Options{}, synchronous(4, 1)) // worker 3 is dead throughout
	leave := func(w int) int64 { return s.must(Call{Verb: VerbPush, Op: table.Leave, Worker: w}).Step }
	s.must(vote(0, 0, 3))
	s.must(vote(1, 0, 5))
	if waiting := s.must(Call{Verb: VerbPull, Step: 1, Wait: time.Millisecond}); waiting.Accepted || !slices.Equal(waiting.Missing, []int{2, 3}) {
		t.Fatalf("a pull of an open step got %+v", waiting)
	}
	if leave(0) != 0 || leave(2) != 1 || s.pull(0)[0] != -4 {
		t.Fatalf("step 0 must close on the mean of two when a third leaves; the row is %v", s.pull(0))
	}
	if s.must(vote(1, 1, 1)).Step != 2 || leave(1) != 2 || leave(3) != 2 {
		t.Fatal("the last worker must close steps alone, and no step may close empty")
	}
	if s.must(vote(0, 2, 1)).Step != 3 || s.info().Workers[0].Left {
		t.Error("a worker that pushes again must be back")
	}
}

func TestAWaitingPullWakesWhenItsStepOpensOrTheTableGoes(t *testing.T) {
	s := openStore(t, table.Options{}, synchronous(1, 0))
	outcomes := make(chan error)
	for step := range int64(2) {
		go func() {
			_, err := s.try(Call{Verb: VerbPull, Step: step + 1, Wait: time.Minute})
			outcomes <- err
		}()
	}
	s.must(vote(0, 0, 1))
	if err := <-outcomes; err != nil {
		t.Fatal(err)
	}
	s.must(Call{Verb: VerbDrop})
	wantError(t, <-outcomes, fault.NotFound, `"t"`)
}

func TestTheGateRefusesByName(t *testing.T) {
	s := openStore(t, table.Options{}, synchronous(2, 1))
	for want, call := range map[string]Call{
		"unknown worker 2":        vote(2, 0, 1),
		"step 1 is in the future": vote(0, 1, 1),
		"need shape [1]":          push(table.Gradient, []int64{0}, 1, 2),
		"not add":                 push(table.Add, []int64{0}, 1),
	} {
		_, err := s.try(call)
		wantError(t, err, fault.CodeOf(err), want)
	}
	start := push(table.Assign, []int64{0}, 10)
	if !s.must(start).Accepted || s.must(vote(0, 0, 1)).Step != 1 || s.must(start).Accepted || s.pull(0)[0] != 9 {
		t.Error("initial parameters must be taken during step 0, and ignored from a worker that starts late")
	}
	for step := range int64(2*gateMemory + 4) {
		s.must(vote(int(step+1)%2, step+1, 0))
	}
	_, err := s.try(vote(0, 0, 1))
	wantError(t, err, fault.Conflict, "no longer knows")
}
