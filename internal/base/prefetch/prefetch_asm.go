//go:build (amd64 || arm64) && !purego

package prefetch

import "unsafe"

//go:noescape
func prefetch32(base unsafe.Pointer, size uintptr, indexes []uint32)

//go:noescape
func prefetch64(base unsafe.Pointer, size uintptr, indexes []uint64)
