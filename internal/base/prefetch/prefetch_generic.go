//go:build !(amd64 || arm64) || purego

package prefetch

import "unsafe"

func prefetch32(unsafe.Pointer, uintptr, []uint32) {}

func prefetch64(unsafe.Pointer, uintptr, []uint64) {}
