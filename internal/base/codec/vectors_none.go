//go:build !(amd64 || arm64) || purego

package codec

func hasVectors(*Form) bool { return false }

func decodeVectors(Encoding, *group) {}
