//go:build !linux

package machine

func onNetwork(string) bool { return false }
