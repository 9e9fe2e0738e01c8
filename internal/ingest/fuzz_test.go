package ingest_test

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/hopfeed/internal/base/spool"
	"example.com/hopfeed/internal/dataset/export"
	"example.com/hopfeed/internal/ingest"
	"example.com/hopfeed/internal/ingest/tabular"
)

// FuzzTable feeds every reader of files. Whatever loads must have whole, readable columns.
func FuzzTable(f *testing.F) {
	for _, text := range integerForms {
		f.Add([]byte(text), uint8(tabular.EdgeList))
	}
	for text := range refusedForms {
		f.Add([]byte(text), uint8(tabular.NodeList))
	}
	paths, _ := filepath.Glob(written + "*.*")
	cases, _ := filepath.Glob(written + "cases/*.*")
	for _, text := range []string{`{"src": 1, "dst": "2", "a": {"b": [1, null]}}`, "1::2::3\n", "%%MatrixMarket matrix coordinate real symmetric\n2 2 1\n2 1 5\n"} {
		f.Add([]byte(text), uint8(tabular.EdgeList))
	}
	for _, path := range cases {
		data, _ := os.ReadFile(path)
		f.Add(data, uint8(tabular.EdgeList))
	}
	for i, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data, uint8(i))
	}
	f.Fuzz(func(t *testing.T, data []byte, role uint8) {
		reader := &tabular.Reader{Context: t.Context(), Scratch: spool.NewStore("", 0), Workers: 1, Stdin: bytes.NewReader(data), Preview: true}
		defer reader.Close()
		table, err := reader.Open([]string{"-"}, tabular.Role(role%5), tabular.Hints{EdgeLayout: map[bool]string{true: "matrix"}[role == 5]})
		if err == nil {
			err = table.Load()
		}
		if err != nil {
			if strings.Contains(err.Error(), "panicked") {
				t.Fatal(err)
			}
			return
		}
		for _, c := range append(table.Keys, table.Columns...) {
			if c.Rows != table.Rows {
				t.Fatalf("column %q has %d of %d rows", c.Name, c.Rows, table.Rows)
			}
			_ = c.Floats(0, make([]float64, min(c.Rows, 100))) // a checksum may fail only now
		}
	})
}

// FuzzLayout feeds the descriptions of whole data sets.
func FuzzLayout(f *testing.F) {
	f.Add(`{"nodes":[{"count":3,"splits":[{"name":"s","files":["s"]}]}],"edges":[{"list":{"files":["e"]},"columns":[{"name":"c","files":["s"]}]}]}`)
	f.Add("graph: {nodes: [{num: 3}], edges: [{path: e}]}\nfeature_data: [{domain: edge, name: c, path: s}]\n" +
		"tasks: [{train_set: [{data: [{name: seeds, path: s}, {name: labels, path: s}]}], test_set: [{data: [{path: e}]}]}]")
	f.Add("tables:\n  a: {file: s, names: [id], key: id}\n  b: {file: e, names: [to, at], time: at, refs: {to: a}, types: {at: seconds}}\n" +
		"splits:\n  train: {file: e, names: [id, at], table: a, id: id, time: at, types: {at: seconds}}\n")
	f.Fuzz(func(t *testing.T, text string) {
		if hugeCount.MatchString(text) {
			t.Skip("a valid way to ask for gigabytes")
		}
		name := map[bool]string{true: export.SpecName, false: "metadata.yaml"}[strings.HasPrefix(text, "{")]
		if strings.HasPrefix(text, "tables") {
			name = "schema.yaml"
			if strings.ContainsAny(text, `/\`) || strings.Contains(text, "database") {
				t.Skip("it could name something outside its folder")
			}
		}
		_, err := ingest.Import(t.Context(), "", ingest.Options{From: write(t, name, text, "e", "0,1\n1,2\n", "s", "0\n1\n"), DryRun: true})
		if err != nil && strings.Contains(err.Error(), "panicked") {
			t.Fatal(err)
		}
	})
}

var hugeCount = regexp.MustCompile(`[0-9a-fA-F_]{6}|\d[eE]`)
