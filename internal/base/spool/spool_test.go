package spool

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"testing"
)

func TestReadsBackAcrossMemoryAndDisk(t *testing.T) {
	dir := t.TempDir()
	store := NewStore(dir, 2*pageSize)
	want := make([]byte, 4*pageSize+5)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	for range 2 { // the second spool gets the pages of the first
		s := store.New()
		const piece = 100_003
		for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(len(want)/piece + 1) {
			if _, err := s.WriteAt(want[i*piece:min(len(want), (i+1)*piece)], int64(i*piece)); err != nil {
				t.Fatal(err)
			}
		}
		got, err := io.ReadAll(io.NewSectionReader(s, 0, 1<<30))
		if files, _ := os.ReadDir(dir); err != nil || !bytes.Equal(got, want) || len(files) != 1 || len(s.pages) != 2 {
			t.Errorf("read %d of %d bytes, %v, with %d files and %d pages", len(got), len(want), err, len(files), len(s.pages))
		}
		s.Close()
		if files, _ := os.ReadDir(dir); len(files) > 0 {
			t.Error("a file outlives its spool")
		}
	}
}
