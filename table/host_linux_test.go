package table

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/test/harness"
)

func TestFullSharedMemoryIsAnError(t *testing.T) {
	h := newTestHost(t, 1024)
	free := harness.FillDisk(t, 4<<20)
	var err error
	stored := 0
	for ; err == nil && stored < 10_000; stored += 100 {
		err = putRows(h, sequence(stored, 100), 1)
	}
	wantError(t, err, fault.DiskFull, "could not grow", hostDirVariable)
	if info, _ := h.Info(); info.Entries != stored-100 {
		t.Errorf("the table has %d entries after %d were put", info.Entries, stored-100)
	}
	if free(); putRows(h, sequence(stored, 100), 1) != nil {
		t.Error("the table does not recover")
	}
}

// mappedKiB returns the resident size of this process's mappings of host tables, and its share of
// that among all the processes that map them.
func mappedKiB(pid int) (resident, share int) {
	maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps", pid))
	inTable := false
	for lines := bufio.NewScanner(strings.NewReader(string(maps))); lines.Scan(); {
		var name string
		var size int
		_, _ = fmt.Sscan(lines.Text(), &name, &size)
		switch {
		case !strings.HasSuffix(name, ":"):
			inTable = strings.Contains(lines.Text(), ".host/")
		case inTable && name == "Rss:":
			resident += size
		case inTable && name == "Pss:":
			share += size
		}
	}
	return resident, share
}

func TestReadersShareOneCopy(t *testing.T) {
	const width = 256
	h, rows := newTestHost(t, width), *hostMiB<<20/(4*width)
	for first := 0; first < rows; first += 1024 {
		if err := putRows(h, sequence(first, 1024), 1); err != nil {
			t.Fatal(err)
		}
	}
	_ = h.Close()
	var readers []*child
	for range 4 {
		reader := startChild(t, "read")
		if !reader.lines.Scan() || reader.lines.Text() != fmt.Sprint(rows) {
			t.Fatalf("a reader saw %q rows of %d", reader.lines.Text(), rows)
		}
		readers = append(readers, reader)
	}
	total := 0
	for _, reader := range readers {
		resident, share := mappedKiB(reader.Process.Pid)
		if total += share; resident < *hostMiB<<10 {
			t.Errorf("a reader maps %d KiB of a table of %d MiB", resident, *hostMiB)
		}
	}
	t.Logf("four readers of %d MiB use %d MiB between them", *hostMiB, total>>10)
	if total > *hostMiB<<10*11/10 {
		t.Errorf("that is more than one copy")
	}
}

func TestTheDefaultFolderMustBePrivate(t *testing.T) {
	dir := t.TempDir()
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	wantError(t, checkPrivate(dir), fault.Forbidden, dir)
	t.Setenv(hostDirVariable, dir+"/new")
	h, err := CreateHost("h", Field{Name: "x", DType: blocks.Int8})
	if err != nil {
		t.Fatal(err)
	}
	defer h.Close()
	for _, path := range []string{dir + "/new", h.dir, filePath(h.dir, 1)} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is open to others (%v)", path, err)
		}
	}
}
