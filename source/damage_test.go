package source_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/test/harness"
)

func TestAPanicIsBlamedOnAFileOnlyIfThatIsDamaged(t *testing.T) {
	dir := harness.Partition(t, harness.Open(t, harness.Generate(t, generate.Options{Nodes: 500})), 2, partition.WriteOptions{})
	request := &source.Request{Seeds: sampler.Split("train"), Layers: []sampler.Layer{sampler.Fixed(2)}, Features: []string{"feat"}}

	// A batch that Expand has not filled is the caller's bug.
	err := open(t, harness.Open(t, dir), source.Options{}).Attach(t.Context(), request, new(blocks.Batch))
	if source.CodeOf(err) != source.CodeInternal {
		t.Errorf("with sound files: %s: %v", source.CodeOf(err), err)
	}

	paths, _ := filepath.Glob(filepath.Join(dir, "shared", "*places*"))
	places, _ := os.ReadFile(paths[0])
	if err := os.WriteFile(paths[0], bytes.Repeat([]byte{0x7f}, len(places)), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err = open(t, harness.Open(t, dir), source.Options{}).Sample(t.Context(), request)
	if source.CodeOf(err) != source.CodeCorrupt || !strings.Contains(err.Error(), filepath.Base(paths[0])) {
		t.Errorf("with a damaged file: %s: %v", source.CodeOf(err), err)
	}
}
