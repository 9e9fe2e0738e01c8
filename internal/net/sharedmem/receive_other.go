//go:build !linux

package sharedmem

import (
	"errors"
	"net"
)

func listen(string) (net.Listener, error)      { return nil, errors.ErrUnsupported }
func receive(net.Conn, string) ([]byte, error) { return nil, errors.ErrUnsupported }
func unmap([]byte)                             {}
func lendMemory(Address, int) (*Loan, error)   { return nil, errors.ErrUnsupported }
