package sharedmem

import (
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

const idBytes = 26

func lendMemory(address Address, size int) (_ *Loan, err error) {
	link, err := net.DialTimeout("unix", "@hopfeed-"+address.Socket, handOverTime)
	if err != nil {
		return nil, err
	}
	loan := &Loan{link: link}
	defer func() {
		if err != nil {
			loan.Discard()
		}
	}()
	file, err := unix.MemfdCreate("hopfeed", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(file) }() // the mappings outlive the descriptor
	if err := unix.Ftruncate(file, int64(size)); err != nil {
		return nil, err
	}
	_, _ = unix.FcntlInt(uintptr(file), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK) // mapSealed tells if it has failed
	if loan.Bytes, err = mapSealed(file); err != nil {
		return nil, err
	}
	_ = link.SetDeadline(time.Now().Add(handOverTime))
	id := make([]byte, idBytes)
	if _, _, err = link.(*net.UnixConn).WriteMsgUnix([]byte(address.Secret), unix.UnixRights(file), nil); err == nil {
		_, err = io.ReadFull(link, id)
	}
	if err != nil {
		return nil, err
	}
	loan.ID = string(id)
	return loan, nil
}
