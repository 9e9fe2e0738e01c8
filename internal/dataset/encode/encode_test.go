package encode_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/encode"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/test/harness"
)

func TestAnEncodeThatStopsLeavesNothing(t *testing.T) {
	dir, parent := harness.Generate(t, generate.Options{Nodes: 5000}), t.TempDir()
	g := harness.Open(t, dir)
	run := func(ctx context.Context) error {
		plan, err := encode.NewPlan(g, map[string]string{"feat": "int8"})
		if err != nil {
			t.Fatal(err)
		}
		folder, err := build.Create(t.Context(), filepath.Join(parent, "copy"), build.Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer folder.Close()
		return plan.Fill(ctx, dir, folder)
	}
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	if err := run(interrupted); err == nil {
		t.Error("an interrupted encode succeeded")
	}
	free := harness.FillDisk(t, 100_000)
	err := run(t.Context())
	if free(); err == nil || !strings.Contains(err.Error(), "nodes-0.column-0") {
		t.Errorf("a full disk gives %v, which does not name the file", err)
	}
	if left, _ := os.ReadDir(parent); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
	if err := run(t.Context()); err != nil {
		t.Fatalf("the retry gives %v", err)
	}
	if err := errors.Join(g.Verify(t.Context(), func(_, _ int64) {}), harness.Open(t, filepath.Join(parent, "copy")).Verify(t.Context(), func(_, _ int64) {})); err != nil {
		t.Error(err)
	}
}
