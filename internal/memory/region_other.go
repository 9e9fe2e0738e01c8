//go:build !linux

package memory

func (*Region) remap(int) bool { return false }

func (*Region) unmap() {}
