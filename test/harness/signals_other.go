//go:build !unix

package harness

import "os"

var terminate, freeze, thaw os.Signal
