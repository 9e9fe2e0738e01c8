//go:build !linux

package workers

func yieldCore() {}
