//go:build !linux

package build

import "os"

func startWriteback(*os.File) {}
