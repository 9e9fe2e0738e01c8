package sharedmem

import (
	"io"
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

// FuzzHandOver sends any text, with any number of files under any seals. Only the secret with one
// file that cannot shrink gets a loan.
func FuzzHandOver(f *testing.F) {
	r := new(Loans)
	f.Cleanup(r.Close)
	address := must(r.Address())
	f.Add(uint8(len(address.Secret)), []byte{}, uint8(1), uint8(unix.F_SEAL_SHRINK))
	f.Add(uint8(3), []byte("more"), uint8(3), uint8(0))
	f.Fuzz(func(t *testing.T, ofSecret uint8, rest []byte, count, seals uint8) {
		text := address.Secret[:min(int(ofSecret), len(address.Secret))] + string(rest)
		seals &= unix.F_SEAL_SHRINK | unix.F_SEAL_GROW
		files := make([]int, count%4)
		for i := range files {
			files[i] = int(memoryFile(t, int(seals)).Fd())
		}
		link := must(net.Dial("unix", "@hopfeed-"+address.Socket)).(*net.UnixConn)
		defer link.Close()
		_, _, _ = link.WriteMsgUnix([]byte(text), unix.UnixRights(files...), nil) // it may be refused part way
		_ = link.CloseWrite()
		id, _ := io.ReadAll(link)
		if want := text == address.Secret && len(files) == 1 && seals&unix.F_SEAL_SHRINK != 0; want != (len(id) > 0) {
			t.Errorf("%d bytes with %d files under seals %d got the id %q", len(text), len(files), seals, id)
		}
	})
}
