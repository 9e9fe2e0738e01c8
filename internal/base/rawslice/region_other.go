//go:build !linux

package rawslice

func (*Region) remap(int) bool { return false }

func (*Region) unmap() {}
