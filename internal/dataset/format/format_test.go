package format_test

import (
	"archive/zip"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/export"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/ingest"
)

// stored has one small data set as the first release wrote it, in one part and in two. It is a
// promise to users' folders: never write it again.
func stored(t testing.TB) fs.FS {
	archive, err := zip.OpenReader("testdata/format-1.zip")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = archive.Close() })
	return archive
}

func TestFormat1StaysReadable(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, stored(t)); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"one", "two"} {
		g, err := graph.Open(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		defer g.Close()
		if err := g.Verify(t.Context(), nil); err != nil {
			t.Error(err)
		}
		items, _ := g.NodeTypes[0].AppendRows(nil, blocks.IDs{Ints: []int64{70}})
		users, _ := g.NodeTypes[1].AppendRows(nil, blocks.IDs{Text: []string{"cy"}})
		if items[0] != 1 || users[0] != 2 {
			t.Errorf("%s: the ids' indexes give rows %d and %d", name, items, users)
		}
		// Today's writer must arrive at the stored fingerprint from what today's reader sees.
		out := filepath.Join(dir, name+"-out")
		if err := export.Write(t.Context(), g, out, build.Options{}); err != nil {
			t.Fatal(err)
		}
		report, err := ingest.Import(t.Context(), filepath.Join(dir, name+"-again"), ingest.Options{From: out})
		if err != nil || report.DataSet.Fingerprint != g.Fingerprint() {
			t.Errorf("%s came back as %v, %v", name, report, err)
		}
	}
}

// FuzzManifest opens whatever parses, over files of zeros.
func FuzzManifest(f *testing.F) {
	for _, name := range []string{"one", "two"} {
		text, err := fs.ReadFile(stored(f), name+"/"+format.ManifestName)
		if err != nil {
			f.Fatal(err)
		}
		f.Add([]byte(strings.Join(strings.Fields(string(text)), "")))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := format.Parse(text)
		if err != nil {
			return
		}
		at := format.Location{Manifest: text, Parts: map[int]string{0: ""}, Fetch: func(path string, size int64, _ string) ([]byte, error) {
			if !fs.ValidPath(path) || size < 0 {
				t.Errorf("asked for %d bytes of %q", size, path)
			}
			return make([]byte, max(0, min(size, 4096)), 4096), nil
		}}
		if g, err := graph.OpenAt(at); err == nil && (g.Parts() != m.Parts || g.Verify(t.Context(), nil) == nil) {
			t.Error("files of zeros pass their checksums")
		}
	})
}
