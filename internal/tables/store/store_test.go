package store

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/table"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "25")
	os.Exit(m.Run())
}

// testStore is a store with one table, "t", and shorthands that must succeed.
type testStore struct {
	*Store
	t       rapid.TB
	options table.Options
}

func openStore(t rapid.TB, options table.Options, spec *table.Spec) *testStore {
	t.Helper()
	s := &testStore{t: t, options: options}
	s.reopen()
	t.(interface{ Cleanup(func()) }).Cleanup(func() { _ = s.Close() })
	if spec != nil {
		s.must(Call{Verb: VerbCreate, Spec: spec})
	}
	return s
}

func (s *testStore) reopen() {
	s.t.Helper()
	var err error
	if s.Store != nil {
		err = s.Close()
	}
	if err == nil {
		s.Store, err = Open(s.options, Part{Owner: "the test"})
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *testStore) try(call Call) (reply Reply, err error) {
	if call.Table == "" {
		call.Table = "t"
	}
	err = s.Do(context.Background(), &call, &reply)
	return reply, err
}

func (s *testStore) must(call Call) Reply {
	s.t.Helper()
	reply, err := s.try(call)
	if err != nil {
		s.t.Fatalf("%s: %v", call.Verb, err)
	}
	return reply
}

func (s *testStore) pull(ids ...int64) []float32 {
	s.t.Helper()
	return rawslice.Cast[float32](s.must(Call{Verb: VerbPull, IDs: ids}).Data)
}

func (s *testStore) info() table.Info { return s.must(Call{Verb: VerbList}).Tables[0] }

func push(op table.Op, ids []int64, values ...float32) Call {
	return Call{Verb: VerbPush, Op: op, IDs: ids, Data: rawslice.Bytes(values)}
}

func (c Call) from(client string, seq uint64) Call {
	c.Client, c.Seq = client, seq
	return c
}

func floats(shape ...int) *table.Spec { return &table.Spec{DType: blocks.Float32, Shape: shape} }

func wantError(t rapid.TB, err error, code fault.Code, words ...string) {
	t.Helper()
	if err == nil || fault.CodeOf(err) != code {
		t.Fatalf("got error %v (%s), want one of code %s with %q", err, fault.CodeOf(err), code, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error %q does not say %q", err, word)
		}
	}
}

func TestOptimizersMatchPyTorch(t *testing.T) {
	var cases []struct {
		Optimizer  table.Optimizer
		Start, End []float64
		Steps      []struct {
			LR       float64
			IDs      []int64
			Gradient []float64
		}
	}
	text, err := os.ReadFile("testdata/optimizers.json")
	if err := errors.Join(err, json.Unmarshal(text, &cases)); err != nil || len(cases) == 0 {
		t.Fatal(err)
	}
	all := []int64{0, 1, 2, 3, 4, 5}
	for _, c := range cases {
		for _, dtype := range []blocks.DType{blocks.Float32, blocks.Float64} {
			data := func(values []float64) []byte {
				if dtype == blocks.Float64 {
					return rawslice.Bytes(values)
				}
				return rawslice.Bytes(blocks.TensorOf(values).Float32s())
			}
			s := openStore(t, table.Options{State: t.TempDir(), NoSync: true}, &table.Spec{DType: dtype, Shape: []int{3}, Optimizer: &c.Optimizer})
			s.must(Call{Verb: VerbPush, Op: table.Assign, IDs: all, Data: data(c.Start)})
			for i, step := range c.Steps {
				s.must(Call{Verb: VerbRate, LR: step.LR})
				if i == 8 {
					s.reopen()
				}
				s.must(Call{Verb: VerbPush, Op: table.Gradient, IDs: step.IDs, Data: data(step.Gradient)})
			}
			got := blocks.Tensor{DType: dtype, Data: s.must(Call{Verb: VerbPull, IDs: all}).Data}
			for i, want := range c.End {
				if math.Abs(got.Float(i)-want) > 2e-6 {
					t.Errorf("%+v, %s: element %d is %v; PyTorch has %v", c.Optimizer, dtype, i, got.Float(i), want)
				}
			}
		}
	}
}

func TestStoreAgreesWithAMap(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		if err != nil {
			t.Fatal(err)
		}
		spec := floats(2)
		spec.Init, spec.Optimizer = &table.Init{Name: "constant", Value: 7}, &table.Optimizer{Name: "sgd", LR: 1}
		s := openStore(t, table.Options{State: dir, NoSync: true, LogBytes: 1}, spec)
		model, sent := map[int64]float32{}, []Call{}
		value := func(id int64) float32 {
			if v, written := model[id]; written {
				return v
			}
			return 7
		}
		someIDs := rapid.SliceOfN(rapid.SampledFrom([]int64{math.MinInt64, -1, 0, 1, 2, 1 << 53, math.MaxInt64}), 0, 6)
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				op, ids := rapid.SampledFrom([]table.Op{table.Assign, table.Add, table.Gradient, table.Delete}).Draw(t, "op"), someIDs.Draw(t, "ids")
				var values []float32
				for _, id := range ids {
					v := float32(rapid.IntRange(-9, 9).Draw(t, "value"))
					model[id] = map[table.Op]float32{table.Assign: v, table.Add: value(id) + v, table.Gradient: value(id) - v}[op]
					if values = append(values, v, v); op == table.Delete {
						delete(model, id)
						values = nil
					}
				}
				sent = append(sent, push(op, ids, values...).from(rapid.SampledFrom([]string{"a", "b"}).Draw(t, "client"), uint64(len(sent))))
				if s.must(sent[len(sent)-1]).Repeated {
					t.Fatal("a new push was taken for a repeat")
				}
			},
			"repeat": func(t *rapid.T) {
				if len(sent) > 0 && !s.must(rapid.SampledFrom(sent).Draw(t, "push")).Repeated {
					t.Fatal("a repeat was taken for a new push")
				}
			},
			"restart": func(*rapid.T) { s.reopen() },
			"": func(t *rapid.T) {
				ids := someIDs.Draw(t, "pulled")
				for i, got := range s.pull(ids...) {
					if got != value(ids[i/2]) {
						t.Fatalf("id %d holds %v, want %v", ids[i/2], got, value(ids[i/2]))
					}
				}
				if got := s.must(Call{Verb: VerbScan}).IDs; len(got) != len(model) || s.info().Stored != int64(len(model)) {
					t.Fatalf("the table lists %v, want %v", got, model)
				}
			},
		})
	})
}

func TestTheIndexAgreesWithAMap(t *testing.T) {
	r, model, random := newRowSet(1), map[int64]int{}, rand.New(rand.NewPCG(1, 1))
	for step := range 50_000 {
		id := random.Int64N(500)
		want, held := model[id]
		if slots, absent := r.locate(nil, []int64{id}); held != (absent == 0) || held && slots[0] != want || r.count() != len(model) {
			t.Fatalf("step %d: id %d is at %v, want %d (%v)", step, id, slots, want, held)
		}
		if random.IntN(10) < step/5000 {
			r.remove(id)
			delete(model, id)
		} else {
			model[id], _ = r.claim(id)
		}
	}
}

func TestTheLastOfRepeatedIDsWinsInALargeTable(t *testing.T) {
	const n, width = 30_000, 100 // enough for the stores that bypass the cache
	spec := floats(width)
	spec.Optimizer = &table.Optimizer{Name: "adagrad", LR: 1}
	s := openStore(t, table.Options{}, spec)
	ids, values := make([]int64, n), make([]float32, n*width)
	for i := range values {
		ids[i/width], values[i] = int64(i/width/2), float32(i/width)
	}
	s.must(push(table.Assign, ids, values...))
	for i, got := range s.pull(ids...) {
		if got != float32(i/width|1) {
			t.Fatalf("element %d is %v", i, got)
		}
	}
}

func TestManyRowsSpanPages(t *testing.T) {
	const n, width = 5000, 512
	s := openStore(t, table.Options{State: t.TempDir(), NoSync: true, LogBytes: 1}, floats(width))
	ids, values := make([]int64, n), make([]float32, n*width)
	for i := range values {
		ids[i/width], values[i] = int64(i/width)*7919-9, float32(i)
	}
	for range 3 {
		s.must(push(table.Assign, ids, values...))
	}
	s.reopen()
	if !slices.Equal(s.pull(ids...), values) {
		t.Error("the rows changed")
	}
	var scanned []int64
	pages := 0
	for page := (Reply{}); pages == 0 || page.Cursor != (Cursor{}); pages++ {
		page = s.must(Call{Verb: VerbScan, Cursor: page.Cursor})
		scanned = append(scanned, page.IDs...)
	}
	if pages < 2 || !slices.Equal(scanned, ids) {
		t.Errorf("%d pages list %d ids of %d", pages, len(scanned), n)
	}
}

func TestAddWorksForEveryNumericType(t *testing.T) {
	for dtype := blocks.Int8; dtype <= blocks.Float64; dtype++ {
		s := openStore(t, table.Options{}, &table.Spec{DType: dtype, Shape: []int{3}, Init: &table.Init{Name: "constant", Value: 20}})
		row := s.must(Call{Verb: VerbPull, IDs: []int64{1}}).Data
		s.must(Call{Verb: VerbPush, Op: table.Add, IDs: []int64{5, 5}, Data: slices.Concat(row, row)})
		got := blocks.Tensor{DType: dtype, Data: s.must(Call{Verb: VerbPull, IDs: []int64{5}}).Data}
		if got.Float(0) != 60 || got.Float(2) != 60 {
			t.Errorf("%s: 20+20+20 is %v", dtype, got.Float(2))
		}
	}
}

func TestInitialRowsFollowTheirDistribution(t *testing.T) {
	for _, c := range []struct {
		init      table.Init
		mean, std float64
	}{{table.Init{Name: "normal", Mean: 1, Std: 0.1}, 1, 0.1}, {table.Init{Name: "uniform", Low: -3, High: 3}, 0, math.Sqrt(3)}} {
		rows := func(seed uint64, ids ...int64) []float32 {
			spec := floats(10_000)
			spec.Init, c.init.Seed = &c.init, seed
			return openStore(t, table.Options{}, spec).pull(ids...)
		}
		var sum, squares float64
		both := rows(1, 4, -4)
		for _, v := range both {
			sum, squares = sum+float64(v), squares+math.Pow(float64(v)-c.mean, 2)
		}
		if mean, std := sum/2e4, math.Sqrt(squares/2e4); math.Abs(mean-c.mean) > c.std/30 || math.Abs(std/c.std-1) > 0.02 {
			t.Errorf("%s: mean %v and deviation %v", c.init.Name, mean, std)
		}
		if !slices.Equal(both[10_000:], rows(1, -4)) || both[0] == both[10_000] || both[0] == rows(2, 4)[0] {
			t.Errorf("%s: a row must depend on seed and id, and on nothing else", c.init.Name)
		}
	}
}

func TestBadSpecsAreRefused(t *testing.T) {
	s := openStore(t, table.Options{MaxTables: 1}, nil)
	for want, text := range map[string]string{
		"dtype is missing":   `{"dtype": null}`,
		"shape [0]":          `{"shape": [0]}`,
		"1 GiB":              `{"shape": [4294967296, 4294967296]}`,
		`"gauss"`:            `{"init": {"name": "gauss"}}`,
		"field of another":   `{"init": {"name": "uniform", "std": 2}}`,
		"does not fit uint8": `{"dtype": "uint8", "init": {"name": "constant", "value": 256}}`,
		`"lion"`:             `{"optimizer": {"name": "lion", "lr": 1}}`,
		"optimizer.lr":       `{"optimizer": {"name": "sgd"}}`,
		"betas":              `{"optimizer": {"name": "adam", "lr": 1, "betas": [1, 0.5]}}`,
		"not int32":          `{"dtype": "int32", "optimizer": {"name": "sgd", "lr": 1}}`,
		"sync.backup is 4":   `{"rows": 1, "optimizer": {"name": "sgd", "lr": 1}, "sync": {"workers": 4, "backup": 4}}`,
		"needs rows":         `{"optimizer": {"name": "sgd", "lr": 1}, "sync": {"workers": 4}}`,
		"needs an optimizer": `{"rows": 1, "sync": {"workers": 4}}`,
	} {
		spec := table.Spec{}
		if !strings.Contains(text, "null") {
			spec = *floats(2)
		}
		if err := json.Unmarshal([]byte(text), &spec); err != nil {
			t.Fatal(err)
		}
		_, err := s.try(Call{Verb: VerbCreate, Spec: &spec})
		wantError(t, err, fault.Invalid, want)
	}
	for _, name := range []string{"../x", "a/b", `a\b`, ".", "..", "a.", "a b", "a\n", strings.Repeat("a", 101)} {
		_, err := s.try(Call{Verb: VerbCreate, Table: name, Spec: floats(2)})
		wantError(t, err, fault.Invalid, "no table name")
	}
	s.must(Call{Verb: VerbCreate, Spec: floats(2)})
	s.must(Call{Verb: VerbCreate, Spec: floats(2)})
	_, err := s.try(Call{Verb: VerbCreate, Spec: floats(3)})
	wantError(t, err, fault.Conflict, `"shape":[2]`)
	_, err = s.try(Call{Verb: VerbCreate, Table: "u", Spec: floats(3)})
	wantError(t, err, fault.Limit, "--max-tables")
}

func TestRefusedPushesChangeNothing(t *testing.T) {
	spec := floats(2)
	spec.Optimizer = &table.Optimizer{Name: "adam", LR: 1}
	s := openStore(t, table.Options{MaxBytes: 200}, spec)
	nan, two := float32(math.NaN()), []int64{1, 2}
	for want, call := range map[string]Call{
		"need shape [2 2]":  push(table.Assign, two, 1, 1, 1),
		"id 2 holds NaN":    push(table.Gradient, two, 1, 1, 1, nan),
		"id 1 holds +Inf":   push(table.Gradient, two, float32(math.Inf(1)), 1, 1, 1),
		`"multiply"`:        push("multiply", two, 1, 1, 1, 1),
		"not synchronous":   push(table.Leave, nil),
		"seq needs client":  push(table.Add, two, 1, 1, 1, 1).from("", 3),
		"--max-table-bytes": push(table.Add, []int64{1, 2, 3, 4}, make([]float32, 8)...),
		`unknown table "u"`: {Verb: VerbPush, Table: "u"},
		"replaced":          {Verb: VerbPush, Op: table.Delete, Tag: 1},
		"lr is -1":          {Verb: VerbRate, LR: -1},
	} {
		_, err := s.try(call)
		wantError(t, err, fault.CodeOf(err), want)
	}
	if info := s.info(); info.Stored != 0 || info.Step != 0 || s.bytes.Load() != 0 {
		t.Errorf("the table is now %+v", info)
	}
}

func TestAForgottenClientGetsAnError(t *testing.T) {
	s := openStore(t, table.Options{State: t.TempDir(), NoSync: true, MaxClients: 8}, floats())
	one := push(table.Add, []int64{0}, 1)
	for i := range 20 {
		s.must(one.from(fmt.Sprint("c", i), 1))
	}
	for range 2 {
		_, err := s.try(one.from("c0", 1))
		wantError(t, err, fault.Conflict, `forgotten client "c0"`, "--max-table-clients")
		if !s.must(one.from("c19", 1)).Repeated || s.pull(0)[0] != 20 {
			t.Errorf("the row is %v after 20 pushes", s.pull(0))
		}
		if err := (*s.shards.Load())["t"].snapshot(); err != nil {
			t.Fatal(err)
		}
		s.reopen()
	}
}

func TestChangesReachASubscriberOrSayThatTheyAreLost(t *testing.T) {
	s := openStore(t, table.Options{State: t.TempDir(), MaxChanges: 3 * (changeCost + 2)}, floats())
	start := s.must(Call{Verb: VerbChanges}).Cursor
	woken := make(chan Reply)
	go func() {
		reply, _ := s.try(Call{Verb: VerbChanges, Cursor: start, Wait: time.Minute})
		woken <- reply
	}()
	s.must(push(table.Add, []int64{4, 5}, 1, 1).from("me", 1))
	first := <-woken
	if !slices.Equal(first.IDs, []int64{4, 5}) || !slices.Equal(first.Runs, []Run{{table.Add, 2, "me"}}) {
		t.Fatalf("got %+v", first)
	}
	s.must(push(table.Delete, []int64{4}))
	s.reopen()
	if next := s.must(Call{Verb: VerbChanges, Cursor: first.Cursor}); next.Lost || !slices.Equal(next.Runs, []Run{{table.Delete, 1, ""}}) {
		t.Fatalf("after a restart: %+v", next)
	}
	for range 3 {
		s.must(push(table.Add, []int64{4, 5}, 1, 1))
	}
	late := s.must(Call{Verb: VerbChanges, Cursor: first.Cursor})
	if !late.Lost || s.must(Call{Verb: VerbChanges, Cursor: late.Cursor}).Lost {
		t.Errorf("a slow subscriber got %+v", late)
	}
}
