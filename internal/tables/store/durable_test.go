package store

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/tables/journal"
	"example.com/hopfeed/table"
)

var update = flag.Bool("update", false, "write testdata/state anew")

func tableFile(t testing.TB, dir string) (path string, content []byte) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(dir, "t-*"+fileSuffix))
	if len(paths) != 1 {
		t.Fatalf("%s holds %v", dir, paths)
	}
	content, err := os.ReadFile(paths[0])
	if err != nil {
		t.Fatal(err)
	}
	return paths[0], content
}

func overwrite(t *testing.T, path string, content []byte) {
	t.Helper()
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestATornTailLosesOnlyTheUnacknowledgedPush(t *testing.T) {
	s := openStore(t, table.Options{State: t.TempDir()}, floats(2))
	last := push(table.Add, []int64{1}, 1, 1).from("c", 2)
	s.must(push(table.Add, []int64{1}, 1, 1).from("c", 1))
	_, before := tableFile(t, s.options.State)
	s.must(last)
	path, after := tableFile(t, s.options.State)
	for cut := len(before); cut < len(after); cut += 13 {
		for _, rest := range [][]byte{nil, make([]byte, 4096), slices.Repeat([]byte{0xa5}, 100)} {
			_ = s.Close()
			overwrite(t, path, slices.Concat(after[:cut], rest))
			s.reopen()
			if got := s.pull(1); got[0] != 1 || got[1] != 1 || s.must(last).Repeated {
				t.Fatalf("cut at %d: the row is %v", cut, got)
			}
			if s.reopen(); s.pull(1)[1] != 2 {
				t.Fatalf("cut at %d: the retry is gone", cut)
			}
		}
	}
}

func TestDamageToAcknowledgedPushesIsAnError(t *testing.T) {
	s := openStore(t, table.Options{State: t.TempDir()}, floats(2))
	s.must(push(table.Add, []int64{1}, 1, 1))
	_, acknowledged := tableFile(t, s.options.State)
	s.must(push(table.Add, []int64{1}, 1, 1))
	_ = s.Close()
	path, whole := tableFile(t, s.options.State)
	for at := 0; at < len(acknowledged); at += 7 {
		damaged := slices.Clone(whole)
		damaged[at] ^= 0x40
		overwrite(t, path, damaged)
		_, err := Open(s.options, Part{Owner: "the test"})
		wantError(t, err, fault.Corrupt, path)
		if _, now := tableFile(t, s.options.State); !slices.Equal(now, damaged) {
			t.Fatal("a damaged file was changed")
		}
	}
}

func TestDiskUseStaysBounded(t *testing.T) {
	const slack = 16 << 10
	s := openStore(t, table.Options{State: t.TempDir(), NoSync: true, LogBytes: slack}, floats(64))
	ids := make([]int64, 1000)
	for i := range ids {
		ids[i] = int64(i)
	}
	s.must(push(table.Add, ids, make([]float32, 64*len(ids))...))
	s.must(push(table.Delete, ids))
	for range 500 {
		s.must(push(table.Add, []int64{1}, slices.Repeat([]float32{1}, 64)...))
		if _, content := tableFile(t, s.options.State); len(content) > 2*slack {
			t.Fatalf("one row takes %d bytes", len(content))
		}
	}
	if s.reopen(); s.pull(1)[63] != 500 {
		t.Errorf("the row is %v", s.pull(1))
	}
	s.must(Call{Verb: VerbDrop})
	if left, _ := filepath.Glob(filepath.Join(s.options.State, "t-*")); len(left) > 0 {
		t.Errorf("a dropped table left %v", left)
	}
}

func TestAFailedLogIsReplacedBeforeTheNextPush(t *testing.T) {
	s := openStore(t, table.Options{State: t.TempDir()}, floats())
	s.must(push(table.Add, []int64{1}, 1))
	_ = (*s.shards.Load())["t"].log.Close()
	s.must(push(table.Add, []int64{1}, 1))
	if s.reopen(); s.pull(1)[0] != 2 {
		t.Errorf("the row is %v", s.pull(1))
	}
}

func TestAStateFolderHasOneOwner(t *testing.T) {
	s := openStore(t, table.Options{State: filepath.Join(t.TempDir(), "new", "state")}, floats())
	_, err := Open(s.options, Part{Owner: "the test"})
	wantError(t, err, fault.Conflict, "in use")
	_ = s.Close()
	_, err = Open(s.options, Part{Owner: "another part"})
	wantError(t, err, fault.Mismatch, "the test", "another part")
}

// The folder was written by the first version of the format, which must stay readable.
func TestStoredStateStillOpens(t *testing.T) {
	const fixture = "testdata/state"
	embeddings := floats(2)
	embeddings.Init, embeddings.Optimizer = &table.Init{Name: "normal", Seed: 3}, &table.Optimizer{Name: "adam", LR: 0.5}
	dense := func(call Call) Call { call.Table = "dense"; return call }
	history := func(s *testStore) {
		s.must(Call{Verb: VerbCreate, Spec: embeddings})
		s.must(dense(Call{Verb: VerbCreate, Spec: synchronous(2, 0)}))
		for seq := range uint64(4) {
			s.must(push(table.Gradient, []int64{-5, int64(seq)}, 1, 2, 3, 4).from("c", seq))
			s.must(dense(vote(int(seq+1)%2, int64(seq/2), 4)))
			for _, table := range *s.shards.Load() {
				if seq == 2 && table.log != nil && table.snapshot() != nil {
					t.Fatal("no snapshot")
				}
			}
		}
		s.must(Call{Verb: VerbRate, LR: 0.25})
	}
	if *update {
		_ = os.RemoveAll(fixture)
		s := openStore(t, table.Options{State: fixture}, nil)
		history(s)
		if err := errors.Join(s.Close(), os.Remove(fixture+"/lock")); err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(fixture)); err != nil {
		t.Fatal(err)
	}
	stored, fresh := openStore(t, table.Options{State: dir}, nil), openStore(t, table.Options{}, nil)
	history(fresh)
	for _, s := range []*testStore{stored, fresh} {
		s.must(push(table.Gradient, []int64{-5}, 1, 1).from("c", 3))
		s.must(push(table.Gradient, []int64{-5}, 1, 1).from("c", 4))
	}
	if got, want := stored.pull(-5, 0, 3, 99), fresh.pull(-5, 0, 3, 99); !slices.Equal(got, want) {
		t.Errorf("the stored rows are %v, want %v", got, want)
	}
	if got := stored.must(dense(Call{Verb: VerbPull, IDs: []int64{0}})); got.Step != 2 || !slices.Equal(got.Data, push(table.Add, nil, -8).Data) {
		t.Errorf("the stored parameters are %+v", got)
	}
}

// Checksums would stop every mutation of a file, so this feeds records to recovery directly.
func FuzzRecords(f *testing.F) {
	paths, _ := filepath.Glob("testdata/state/*" + fileSuffix)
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
		r := recovery{store: openStore(t, table.Options{}, nil).Store}
		err := r.take(first)
		if err == nil && r.shard.Spec.RowBytes() < 1<<16 {
			err = r.take(second)
		}
		if err != nil && !errors.Is(err, errDormant) && fault.CodeOf(err) != fault.Corrupt {
			t.Errorf("%v has code %s", err, fault.CodeOf(err))
		}
	})
}

func FuzzJournal(f *testing.F) {
	_, content := tableFile(f, "testdata/state")
	f.Add(content)
	f.Fuzz(func(t *testing.T, content []byte) {
		snapshot, end, err := journal.Parse(content, func([]byte) error { return nil })
		if err == nil && (snapshot > end || end > int64(len(content))) {
			t.Errorf("a file of %d bytes has its snapshot end at %d and its log at %d", len(content), snapshot, end)
		}
	})
}
