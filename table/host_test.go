package table

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
)

var (
	kills   = flag.Int("kills", 10, "how many writers of a host table to kill")
	hostMiB = flag.Int("host-mib", 8, "size of the host table that four processes share")
)

const roleVariable = "HOPFEED_TEST_ROLE"

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		if err := playRole(role); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "25")
	os.Exit(m.Run())
}

// playRole is the work of a child process: "read", or the first id of a writer's range.
func playRole(role string) error {
	h, err := OpenHost("h")
	if err != nil {
		return err
	}
	if role == "read" {
		view, _ := h.View()
		rows := 0
		for _, entry := range view.All() {
			rows += int(slices.Max(entry.Field("feat").Float32s()))
		}
		fmt.Println(rows)
		_, err = io.ReadAll(os.Stdin)
		return err
	}
	first, _ := strconv.Atoi(role)
	old, _, err := h.Get([]int64{int64(first)})
	for version := old.Get("version").Int(0) + 1; err == nil; version++ {
		if err = putRows(h, sequence(first, 64), version); err == nil {
			fmt.Println(version)
			err = putRows(h, sequence(first+100, 200), version)
		}
		if err == nil {
			err = h.Delete(sequence(first+100, 200))
		}
	}
	return err
}

type child struct {
	*exec.Cmd
	lines *bufio.Scanner
}

func startChild(t *testing.T, role string) *child {
	command := exec.Command(os.Args[0])
	command.Env, command.Stderr = append(os.Environ(), roleVariable+"="+role), os.Stderr
	_, _ = command.StdinPipe()
	output, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = command.Process.Kill(), command.Wait() })
	return &child{command, bufio.NewScanner(output)}
}

func newTestHost(t testing.TB, width int) *Host {
	t.Setenv(hostDirVariable, t.TempDir())
	h, err := CreateHost("h", Field{"feat", blocks.Float32, []int{width}}, Field{"version", blocks.Int64, nil})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = h.Close() })
	return h
}

func ones(n int) []float32 { return slices.Repeat([]float32{1}, n) }

func sequence(first, n int) []int64 {
	ids := make([]int64, n)
	for i := range ids {
		ids[i] = int64(first + i)
	}
	return ids
}

// putRows sets every element of the entries to version.
func putRows(h *Host, ids []int64, version int64) error {
	width := h.layout.fields[0].Shape[0]
	return h.Put(ids, blocks.Columns{
		{Name: "version", Tensor: blocks.TensorOf(slices.Repeat([]int64{version}, len(ids)))},
		{Name: "feat", Tensor: blocks.TensorOf(slices.Repeat([]float32{float32(version)}, width*len(ids)), len(ids), width)},
	})
}

// versions returns the version of each entry, and fails the test if one is torn.
func versions(t rapid.TB, h *Host) map[int64]int64 {
	view, err := h.View()
	if err != nil {
		t.Errorf("%v", err)
		return nil
	}
	defer view.Release()
	found := map[int64]int64{}
	for id, entry := range view.All() {
		feat := entry.Field("feat").Float32s()
		if found[id] = entry.Field("version").Int(0); feat[0] != float32(found[id]) || feat[len(feat)-1] != feat[0] {
			t.Errorf("entry %d is torn: version %d, elements %v and %v", id, found[id], feat[0], feat[len(feat)-1])
		}
	}
	return found
}

func TestHostAgreesWithAMap(t *testing.T) {
	const width = 8000 // a file starts with room for 32 entries
	writer := newTestHost(t, width)
	reader, err := OpenHost("h")
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	model, version := map[int64]int64{}, int64(0)
	someIDs := rapid.SliceOfN(rapid.Map(rapid.Int64Range(-32, 31), func(i int64) int64 { return i << 58 }), 0, 24)
	rapid.Check(t, func(t *rapid.T) {
		for range 8 {
			ids := someIDs.Draw(t, "put")
			version++
			gone := someIDs.Draw(t, "delete")
			if err, other := putRows(writer, ids, version), reader.Delete(gone); err != nil || other != nil {
				t.Fatal(err, other)
			}
			for _, id := range ids {
				model[id] = version
			}
			for _, id := range gone {
				delete(model, id)
			}
			ids = someIDs.Draw(t, "get")
			fields, found, _ := writer.Get(ids)
			var gathered blocks.Tensor
			gathered.Reset(blocks.Int64, len(ids))
			var places []uint32
			for i := range ids {
				places = append(places, uint32(i))
			}
			view, _ := reader.View()
			rest, err := view.Gather("version", ids, places, gathered)
			view.Release()
			for i, id := range ids {
				want, held := model[id]
				if err != nil || found[i] != held || slices.Contains(rest, uint32(i)) == held || fields.Get("version").Int(i) != want || gathered.Int(i) != want {
					t.Fatalf("id %d: found %v, version %d, gathered %d (%v); want %d", id, found[i], fields.Get("version").Int(i), gathered.Int(i), err, want)
				}
			}
			if info, _ := reader.Info(); info.Entries != len(model) || fmt.Sprint(versions(t, reader)) != fmt.Sprint(model) {
				t.Fatalf("%d entries: %v, want %v", info.Entries, versions(t, reader), model)
			}
		}
	})
	if writer.current.Load().number < 3 {
		t.Error("the table hardly moved")
	}
}

func TestIDsWithTheSameHashBitsStayApart(t *testing.T) {
	h := newTestHost(t, 1<<16) // so wide that the index has 8 slots or fewer
	seen := map[uint64]int64{}
	var pair []int64
	for id := int64(0); pair == nil; id++ {
		start, tag := hashOf(id)
		if other, found := seen[tag|uint64(start&7)]; found {
			pair = []int64{other, id}
		}
		seen[tag|uint64(start&7)] = id
	}
	for i := range pair {
		if err := putRows(h, pair[i:i+1], int64(i+1)); err != nil {
			t.Fatal(err)
		}
		view, _ := h.View()
		got := []int64{0, 0}
		rest, _ := view.Gather("version", pair, []uint32{0, 1}, blocks.TensorOf(got))
		if view.Release(); got[0] != 1 || got[1] != int64(2*i) || len(rest) != 1-i {
			t.Errorf("with %d of the two put: versions %v, and %v not found", i+1, got, rest)
		}
	}
}

func TestShrinkingFreesMemoryAndSparesViews(t *testing.T) {
	h := newTestHost(t, 256)
	idle, _ := OpenHost("h")
	defer idle.Close()
	if err := putRows(h, sequence(0, 4000), 7); err != nil {
		t.Fatal(err)
	}
	large, _ := idle.Info()
	old := idle.current.Load()
	view, _ := h.View()
	entry, _ := view.Find(3999)
	if err := h.Delete(sequence(10, 3990)); err != nil {
		t.Fatal(err)
	}
	if small, _ := h.Info(); small.Entries != 10 || small.Bytes > large.Bytes/50 {
		t.Errorf("%+v shrank to %+v", large, small)
	}
	if files, _ := filepath.Glob(filepath.Join(h.dir, "*")); len(files) != 2 && runtime.GOOS != "windows" {
		t.Errorf("the table keeps %v", files)
	}
	if err := RemoveHost("h"); err != nil || entry.Field("feat").Float(255) != 7 {
		t.Errorf("the view's entry changed (%v)", err)
	}
	view.Release()
	for deadline := time.Now().Add(time.Minute); old.refs.Load() > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("an idle handle keeps the old memory")
		}
	}
	again, err := CreateHost("h", Field{Name: "other", DType: blocks.Bool})
	if err != nil {
		t.Fatal(err)
	}
	defer again.Close()
	wantError(t, putRows(h, nil, 1), fault.NotFound, "removed")
}

func TestKilledWritersTearNothingAndHoldNoLock(t *testing.T) {
	h := newTestHost(t, 1024)
	stop := make(chan struct{})
	var reading sync.WaitGroup
	reading.Go(func() {
		for last := int64(0); ; {
			select {
			case <-stop:
				return
			case <-time.After(time.Millisecond):
			}
			now := versions(t, h)[0]
			if now < last {
				t.Errorf("entry 0 went from version %d back to %d", last, now)
			}
			last = now
		}
	})
	defer func() { close(stop); reading.Wait() }()
	random := rand.New(rand.NewPCG(1, 2))
	for range *kills / 2 {
		writers := map[int64]*child{0: startChild(t, "0"), 1000: startChild(t, "1000")}
		acknowledged := map[int64]int64{}
		for first, writer := range writers {
			for more := writer.lines.Scan(); more; more = writer.lines.Scan() {
				if acknowledged[first] == 0 {
					time.Sleep(time.Duration(random.IntN(20_000)) * time.Microsecond)
					_ = writer.Process.Kill()
				}
				acknowledged[first], _ = strconv.ParseInt(writer.lines.Text(), 10, 64)
			}
			_ = writer.Wait()
		}
		stored := versions(t, h)
		for first := range writers {
			for _, id := range sequence(int(first), 64) {
				if want := acknowledged[first]; want == 0 || stored[id] < want || stored[id] > want+1 {
					t.Fatalf("entry %d has version %d; %d was acknowledged", id, stored[id], want)
				}
			}
		}
		if info, _ := h.Info(); info.Entries != len(stored) {
			t.Fatalf("the table counts %d entries and holds %d", info.Entries, len(stored))
		}
	}
}

func TestHostRefusals(t *testing.T) {
	h := newTestHost(t, 2)
	feat := blocks.Column{Name: "feat", Tensor: blocks.TensorOf(ones(2), 1, 2)}
	version := blocks.Column{Name: "version", Tensor: blocks.TensorOf([]int64{1})}
	for want, fields := range map[string]blocks.Columns{
		`"version": data is missing`: {feat},
		`no field "age"`:             {feat, version, {Name: "age"}},
		"dtype float32, not int64":   {feat, {Name: "version", Tensor: blocks.TensorOf(ones(1))}},
		"need shape [1 2]":           {version, {Name: "feat", Tensor: blocks.TensorOf(ones(2), 2, 1)}},
	} {
		wantError(t, h.Put([]int64{1}, fields), fault.Invalid, want)
	}
	_, err := CreateHost("../h", Field{Name: "x", DType: blocks.Int8})
	wantError(t, err, fault.Invalid, "no table name")
	_, err = CreateHost("h", Field{Name: "x", DType: blocks.Int8})
	wantError(t, err, fault.Conflict, "other fields")
	_, err = OpenHost("g")
	wantError(t, err, fault.NotFound, `"g"`)
	if infos, err := ListHosts(); err != nil || len(infos) != 1 || infos[0].Entries != 0 {
		t.Errorf("the tables are %+v (%v)", infos, err)
	}
}

func FuzzHostFile(f *testing.F) {
	l, _ := newLayout([]Field{{Name: "x", DType: blocks.Int8, Shape: []int{slackBytes / 4}}})
	path, err := draftFile(f.TempDir(), l, 1, 1, func(s *hostFile) { s.publish(0) })
	content, _ := os.ReadFile(path)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(content[:512], int64(0))
	f.Fuzz(func(t *testing.T, start []byte, id int64) {
		copy(content, start)
		s, err := parseFile(content)
		if err != nil {
			return
		}
		_, entry := s.find(id)
		if rest := s.gather(0, []int64{id}, []uint32{0}, make([]byte, s.layout.sizes[0])); (entry < 0) != (len(rest) == 1) {
			t.Errorf("find and gather disagree on id %d", id)
		}
	})
}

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
