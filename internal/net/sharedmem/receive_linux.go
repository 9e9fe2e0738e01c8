package sharedmem

import (
	"crypto/subtle"
	"errors"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"example.com/hopfeed/internal/base/rawslice"
)

const (
	handOverTime = 5 * time.Second
	// maxBytes bounds only address space, as pages that no reply reaches are never touched.
	maxBytes = 16 << 30
)

func listen(name string) (net.Listener, error) { return net.Listen("unix", name) }

// receive reads the secret and one file from a link, and maps the file.
func receive(link net.Conn, secret string) ([]byte, error) {
	_ = link.SetReadDeadline(time.Now().Add(handOverTime))
	text, control := make([]byte, len(secret)+1), make([]byte, unix.CmsgSpace(4))
	textBytes, controlBytes, _, _, err := link.(*net.UnixConn).ReadMsgUnix(text, control)
	if err != nil {
		return nil, err
	}
	_ = link.SetReadDeadline(time.Time{})
	var files []int
	if messages, _ := unix.ParseSocketControlMessage(control[:controlBytes]); len(messages) > 0 {
		files, _ = unix.ParseUnixRights(&messages[0])
	}
	defer func() {
		for _, file := range files {
			_ = unix.Close(file) // the mapping outlives the descriptor
		}
	}()
	if len(files) != 1 || subtle.ConstantTimeCompare(text[:textBytes], []byte(secret)) != 1 {
		return nil, errors.New("expected the secret and one file")
	}
	return mapSealed(files[0])
}

// mapSealed maps a memory file that cannot shrink. Writing past the end of any other, or to huge
// pages that have run out, would be a fatal signal.
func mapSealed(file int) ([]byte, error) {
	var system unix.Statfs_t
	var status unix.Stat_t
	seals, err := unix.FcntlInt(uintptr(file), unix.F_GET_SEALS, 0)
	if err = errors.Join(err, unix.Fstatfs(file, &system), unix.Fstat(file, &status)); err != nil {
		return nil, err
	}
	if seals&unix.F_SEAL_SHRINK == 0 || system.Type != unix.TMPFS_MAGIC || status.Size > maxBytes {
		return nil, errors.New("expected a memory file of up to 16 GiB, sealed against shrinking")
	}
	mapped, err := unix.Mmap(file, 0, int(status.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	rawslice.PreferHugePages(mapped)
	return mapped, err
}

func unmap(mapped []byte) {
	if mapped != nil {
		_ = unix.Munmap(mapped)
	}
}
