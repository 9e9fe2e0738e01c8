package source_test

import (
	"errors"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/internal/net/wire/wiretest"
	"example.com/hopfeed/internal/tables/journal"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
	"example.com/hopfeed/test/harness"
)

var smallLimits = source.Options{
	Limits: sampler.Limits{Seeds: 1000, Nodes: 100_000, Edges: 100_000, Bytes: 16 << 20},
	Tables: table.Options{MaxBytes: 16 << 20},
}

// FuzzStoredArrays overwrites some bytes of any file of a folder, whole or cut, and samples it
// without a look at the checksums. A wrong batch or an error may come of that, but no crash, no
// hang, and no claim of a bug in hopfeed.
func FuzzStoredArrays(f *testing.F) {
	type folder struct {
		*graph.Graph
		files []format.File
		cases []wiretest.Case
	}
	var folders []folder
	for _, fixture := range wiretest.Fixtures() {
		whole := harness.Open(f, fixture.Save(f))
		for _, g := range []*graph.Graph{whole, harness.Open(f, harness.Partition(f, whole, 2, partition.WriteOptions{}))} {
			manifest, err := format.Parse(g.Manifest())
			if err != nil {
				f.Fatal(err)
			}
			for file := range manifest.Files() {
				f.Add(uint8(len(folders)), uint8(file), uint32(8), slices.Repeat([]byte{0xff}, 64))
				if len(folders) == 0 {
					f.Add(uint8(0), uint8(file), uint32(0), blocks.TensorOf(slices.Repeat([]float64{math.Inf(1)}, 4000)).Data)
				}
			}
			folders = append(folders, folder{g, manifest.Files(), fixture.Cases})
		}
	}
	f.Fuzz(func(t *testing.T, which, file uint8, offset uint32, damage []byte) {
		stored := folders[int(which)%len(folders)]
		at := format.Location{Manifest: stored.Manifest(), Parts: map[int]string{}}
		for part := range stored.Parts() {
			at.Parts[part] = ""
		}
		at.Fetch = func(path string, _ int64, _ string) ([]byte, error) {
			data, err := stored.File(path)
			if path == stored.files[int(file)%len(stored.files)].Path && len(data) > 0 {
				data = slices.Clone(data)
				copy(data[int(offset)%len(data):], damage)
			}
			return data, err
		}
		g, err := graph.OpenAt(at)
		if err != nil {
			t.Fatal(err)
		}
		src := open(t, g, smallLimits)
		for _, c := range stored.cases {
			batch, err := src.Sample(t.Context(), &c.Request)
			if batch.Release(); source.CodeOf(err) == source.CodeInternal {
				t.Errorf("%s: %v", c.JSON, err)
			}
		}
		_, err = src.Walk(t.Context(), &sampler.Walk{Starts: blocks.IDs{Ints: []int64{8, 3}}, Length: 4, Q: 2, Weight: "w"})
		if source.CodeOf(err) == source.CodeInternal {
			t.Error(err)
		}
	})
}

// FuzzCheckpoint restores any two records, under good checksums. A failure must leave no table.
func FuzzCheckpoint(f *testing.F) {
	dir := storedTables(f)
	paths, _ := filepath.Glob(filepath.Join(dir, "*.checkpoint"))
	for _, path := range paths {
		var records [][]byte
		if err := journal.Read(path, func(body []byte) error {
			records = append(records, slices.Clone(body))
			f.Add(records[0], records[len(records)-1])
			return nil
		}); err != nil {
			f.Fatal(err)
		}
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		path := filepath.Join(dir, "fuzzed")
		if err := journal.Write(path, func(emit journal.Emit) error { return errors.Join(emit(first), emit(second)) }, nil); err != nil {
			t.Fatal(err)
		}
		src := open(t, harness.Open(t, filepath.Join(dir, "data")), smallLimits)
		err := src.Restore(t.Context(), "t", path)
		if code := source.CodeOf(err); code == source.CodeInternal || code == source.CodeCorrupt {
			t.Errorf("%v has code %s", err, code)
		}
		if tables, _ := src.Tables(t.Context()); (len(tables) == 1) != (err == nil) {
			t.Errorf("the tables are %+v after %v", tables, err)
		}
	})
}
