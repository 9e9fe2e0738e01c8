package source_test

import (
	"archive/zip"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
	"example.com/hopfeed/test/harness"
)

var storeTables = flag.String("store-tables", "", "write this version's tables to a new file, such as testdata/tables-2.zip")

// storedTables unpacks what the first release wrote in writeTables: a data set in two parts, its
// state folder, checkpoints and a host table. It is a promise to users' files: never write it again.
func storedTables(t testing.TB) (dir string) { return unpack(t, "testdata/tables-1.zip") }

func unpack(t testing.TB, path string) (dir string) {
	archive, err := zip.OpenReader(path)
	if err != nil {
		t.Fatal(err)
	}
	dir = t.TempDir()
	if err := errors.Join(os.CopyFS(dir, archive), archive.Close()); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOPFEED_SHM_DIR", filepath.Join(dir, "hosts"))
	return dir
}

func withState(dir string) source.Options {
	return source.Options{Tables: table.Options{State: filepath.Join(dir, "state"), Mutable: []string{"feat"}}}
}

var (
	everyUser = blocks.IDs{Text: []string{"ann", "bo", "cy", "di"}}
	rowZero   = blocks.IDs{Ints: []int64{0}}
)

func floats(values ...float32) blocks.Tensor { return blocks.TensorOf(values) }

func writeTables(t *testing.T, path string) {
	dir, ctx := t.TempDir(), t.Context()
	t.Setenv("HOPFEED_SHM_DIR", filepath.Join(dir, "hosts"))
	check := func(_ any, err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	g, err := graph.Build(graph.Data{
		Nodes: []graph.NodeData{{IDs: everyUser, Columns: blocks.Columns{{Name: "feat", Tensor: floats(1, 2, 3, 4)}}}},
		Edges: []graph.EdgeData{{Src: everyUser.Slice(0, 3), Dst: everyUser.Slice(1, 4)}},
	})
	check(nil, err)
	check(nil, os.CopyFS(filepath.Join(dir, "data"), os.DirFS(harness.Partition(t, g, 2, partition.WriteOptions{}))))
	src, err := source.Open(filepath.Join(dir, "data"), withState(dir))
	check(nil, err)
	check(src.CreateTable(ctx, "emb", table.Spec{DType: blocks.Float32, Optimizer: &table.Optimizer{Name: "adagrad", LR: 1}}))
	check(src.CreateTable(ctx, "dense", table.Spec{DType: blocks.Float32, Rows: 1, Optimizer: &table.Optimizer{Name: "sgd", LR: 1}, Sync: &table.Sync{Workers: 1}}))
	for _, push := range []table.Push{
		{Table: "feat", Op: table.Add, IDs: everyUser.Slice(1, 4), Rows: floats(10, 20, 30)},
		{Table: "emb", Op: table.Gradient, IDs: everyUser, Rows: floats(3, 3, -3, -3), Client: "c", Seq: 1},
		{Table: "emb", Op: table.Assign, IDs: blocks.IDs{Ints: []int64{-1, 1, 2, 3}}, Rows: floats(5, 6, 7, 8)},
		{Table: "dense", Op: table.Gradient, IDs: rowZero, Rows: floats(2)},
	} {
		check(src.Push(ctx, push))
	}
	check(nil, src.SetLearningRate(ctx, "emb", 5))
	for _, name := range []string{"feat", "emb", "dense"} {
		check(nil, src.Checkpoint(ctx, name, filepath.Join(dir, name+".checkpoint")))
	}
	host, err := table.CreateHost("extra", table.Field{Name: "x", DType: blocks.Float32, Shape: []int{2}})
	check(nil, err)
	check(nil, host.Put([]int64{7, -9, 11}, blocks.Columns{{Name: "x", Tensor: floats(1, 2, 3, 4, 5, 6)}}))
	check(nil, errors.Join(host.Delete([]int64{7}), host.Close(), src.Close()))

	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	check(nil, err)
	archive := zip.NewWriter(file)
	check(nil, errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), file.Close()))
}

func TestStoredTablesStayReadable(t *testing.T) {
	if *storeTables != "" {
		writeTables(t, *storeTables)
	}
	dir, ctx := storedTables(t), t.Context()
	reopened := open(t, harness.Open(t, filepath.Join(dir, "data")), withState(dir))
	restored := open(t, harness.Open(t, filepath.Join(dir, "data")), withState(t.TempDir()))
	for _, name := range []string{"feat", "emb", "dense"} {
		if err := restored.Restore(ctx, name, filepath.Join(dir, name+".checkpoint")); err != nil {
			t.Fatal(err)
		}
	}
	push := table.Push{Table: "emb", Op: table.Gradient, IDs: everyUser, Rows: floats(4, 4, 4, 4), Client: "c", Seq: 1}
	if receipt, err := reopened.Push(ctx, push); err != nil || !receipt.Repeated {
		t.Errorf("a stored push was applied again: %+v, %v", receipt, err)
	}
	for from, src := range map[string]*source.Source{"state": reopened, "checkpoint": restored} {
		expect := func(name string, ids blocks.IDs, step int64, want ...float32) {
			if rows, err := src.Pull(ctx, table.Pull{Table: name, IDs: ids}); err != nil || rows.Step != step || !slices.Equal(rows.Float32s(), want) {
				t.Errorf("%s from the %s: %v at step %d, %v; want %v", name, from, rows.Float32s(), rows.Step, err, want)
			}
		}
		expect("feat", everyUser, 0, 1, 12, 23, 34)
		expect("dense", rowZero, 1, -2)
		expect("emb", blocks.IDs{Ints: []int64{-1, 1, 2, 3}}, 0, 5, 6, 7, 8)
		// With the stored squares and learning rate, this step is 5 × 4 / √(3² + 4²).
		push.Seq = 2
		if _, err := src.Push(ctx, push); err != nil {
			t.Fatal(err)
		}
		expect("emb", everyUser, 0, -5, -5, -3, -3)
	}

	host, err := table.OpenHost("extra")
	if err != nil {
		t.Fatal(err)
	}
	defer host.Close()
	fields, found, err := host.Get([]int64{7, -9, 11})
	if err != nil || !slices.Equal(found, []bool{false, true, true}) || !slices.Equal(fields.Get("x").Float32s(), []float32{0, 0, 3, 4, 5, 6}) {
		t.Errorf("the host table has %v, %v, %v", fields, found, err)
	}
}

func TestTablesOfANewerFormatAreRefusedAndLeftAlone(t *testing.T) {
	restore := func(dir string) error {
		return open(t, harness.Open(t, filepath.Join(dir, "data")), source.Options{}).Restore(t.Context(), "emb", filepath.Join(dir, "emb.checkpoint"))
	}
	reopen := func(dir string) error {
		_, err := source.Open(filepath.Join(dir, "data"), withState(dir))
		return err
	}
	for pattern, read := range map[string]func(dir string) error{
		"state/part-1/emb-*.table": reopen,
		"state/part-0/owner":       reopen,
		"emb.checkpoint":           restore,
		"hosts/extra.host/segment-*": func(string) error {
			_, err := table.OpenHost("extra")
			return err
		},
	} {
		dir := storedTables(t)
		paths, _ := filepath.Glob(filepath.Join(dir, pattern))
		newer, _ := os.ReadFile(paths[0])
		newer[7]++ // each file starts with seven letters and the digit of its format
		if err := os.WriteFile(paths[0], newer, 0o600); err != nil {
			t.Fatal(err)
		}
		if err := read(dir); err == nil || !strings.Contains(err.Error(), paths[0]) || !strings.Contains(err.Error(), "upgrade hopfeed") {
			t.Errorf("%s: %v", pattern, err)
		}
		if now, _ := os.ReadFile(paths[0]); !slices.Equal(now, newer) {
			t.Errorf("%s was changed", pattern)
		}
	}
}

// The first release wrote these, for text ids, a uniform init and one assigned row.
func TestStoredTablesKeepTheirInitialValues(t *testing.T) {
	dir := unpack(t, "testdata/initial-values-1.zip")
	src := open(t, harness.Open(t, filepath.Join(dir, "data")), source.Options{Tables: table.Options{State: filepath.Join(dir, "state")}})
	old, again := filepath.Join(dir, "emb.checkpoint"), filepath.Join(dir, "again")
	if err := errors.Join(src.Restore(t.Context(), "restored", old), src.Checkpoint(t.Context(), "emb", again), src.Restore(t.Context(), "again", again)); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"emb", "restored", "again"} {
		rows, err := src.Pull(t.Context(), table.Pull{Table: name, IDs: everyUser})
		if err != nil || !slices.Equal(rows.Float32s(), []float32{0.68245083, 7, 0.38344756, 0.73514235}) {
			t.Errorf("%s has %v, %v", name, rows.Float32s(), err)
		}
	}
	other := open(t, harness.Open(t, filepath.Join(storedTables(t), "data")), source.Options{})
	if err := other.Restore(t.Context(), "emb", old); source.CodeOf(err) != source.CodeMismatch {
		t.Errorf("without ids, a checkpoint went onto another import: %v", err)
	}
}
