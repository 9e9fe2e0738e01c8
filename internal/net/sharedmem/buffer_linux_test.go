package sharedmem

import (
	"bytes"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const size = 1 << 16

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func memoryFile(t *testing.T, seals int) *os.File {
	file := os.NewFile(uintptr(must(unix.MemfdCreate("buffer-test", unix.MFD_ALLOW_SEALING))), "memory")
	t.Cleanup(func() { _ = file.Close() })
	must(0, file.Truncate(size))
	must(unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, seals))
	return file
}

func start(t *testing.T) (*Loans, Address) {
	r := new(Loans)
	t.Cleanup(r.Close)
	return r, must(r.Address())
}

// lend returns the id that the registry gives the files, or "" if it refuses them.
func lend(t *testing.T, address Address, files ...*os.File) (string, net.Conn) {
	link := must(net.Dial("unix", "@hopfeed-"+address.Socket))
	t.Cleanup(func() { _ = link.Close() })
	var descriptors []int
	for _, file := range files {
		descriptors = append(descriptors, int(file.Fd()))
	}
	_, _, err := link.(*net.UnixConn).WriteMsgUnix([]byte(address.Secret), unix.UnixRights(descriptors...), nil)
	must(0, err)
	id := make([]byte, 26)
	n, _ := io.ReadFull(link, id)
	return string(id[:n]), link
}

func mappings() int {
	return strings.Count(string(must(os.ReadFile("/proc/self/maps"))), "memfd:buffer-test")
}

func TestAReplyReachesTheLendersMemory(t *testing.T) {
	r, address := start(t)
	file := memoryFile(t, unix.F_SEAL_SHRINK)
	id, _ := lend(t, address, file)
	s := r.Take(id)
	if r.Take(id) != nil || r.Take("another") != nil {
		t.Fatal("a buffer in use, or an unknown one, was handed out")
	}
	defer s.Close()
	gathered := s.Allocate(5)
	copy(gathered, "rows!")
	first, _ := s.Place(gathered)
	second, _ := s.Place([]byte("ab"), []byte("cd"))
	if _, fits := s.Place(make([]byte, size)); fits || first != 0 || second != alignment || s.Used() != alignment+4 {
		t.Fatalf("placed at %d and %d, using %d; too much fits: %v", first, second, s.Used(), fits)
	}
	seen := make([]byte, s.Used())
	must(file.ReadAt(seen, 0))
	if !bytes.HasPrefix(seen, []byte("rows!")) || !bytes.HasSuffix(seen, []byte("abcd")) {
		t.Fatalf("the lender sees %q", seen)
	}
}

func TestOnlyASealedMemoryFileWithTheSecretIsTaken(t *testing.T) {
	_, address := start(t)
	sealed, onDisk := memoryFile(t, unix.F_SEAL_SHRINK), must(os.Create(filepath.Join(t.TempDir(), "file")))
	defer func() { _ = onDisk.Close() }()
	must(0, onDisk.Truncate(size))
	for name, files := range map[string][]*os.File{
		"no file":      nil,
		"two files":    {sealed, sealed},
		"on disk":      {onDisk},
		"can shrink":   {memoryFile(t, 0)},
		"not writable": {memoryFile(t, unix.F_SEAL_SHRINK|unix.F_SEAL_WRITE)},
	} {
		if id, _ := lend(t, address, files...); id != "" {
			t.Errorf("%s: taken", name)
		}
	}
	if id, _ := lend(t, Address{address.Socket, strings.ToLower(address.Secret)}, sealed); id != "" {
		t.Error("a wrong secret was taken")
	}
}

func TestALoanEndsWithItsLinkButNotDuringARequest(t *testing.T) {
	r, address := start(t)
	id, link := lend(t, address, memoryFile(t, unix.F_SEAL_SHRINK))
	s := r.Take(id)
	_ = link.Close()
	time.Sleep(20 * time.Millisecond)
	clear(s.Allocate(size))
	if mappings() != 1 {
		t.Fatalf("%d mappings during the request", mappings())
	}
	s.Close()
	for deadline := time.Now().Add(30 * time.Second); mappings() > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the buffer is still mapped")
		}
	}
	if r.Take(id) != nil {
		t.Fatal("the id outlived the loan")
	}
}
