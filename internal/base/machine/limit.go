package machine

import (
	"io/fs"
	"math"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
)

// assumedMemory stands in where the system's own figure cannot be read.
const assumedMemory = 8 << 30

// Memory returns the bytes that the process may use: the least of the machine's memory, its
// container's limit and GOMEMLIMIT. Outside Linux the machine is taken to have 8 GiB.
func Memory() int64 { return min(systemLimit(os.DirFS("/")), debug.SetMemoryLimit(-1)) }

func systemLimit(root fs.FS) int64 {
	meminfo, _ := fs.ReadFile(root, "proc/meminfo")
	limit := int64(assumedMemory)
	if fields := strings.Fields(string(meminfo)); len(fields) > 1 && fields[0] == "MemTotal:" {
		if kib, err := strconv.ParseInt(fields[1], 10, 64); err == nil && kib < math.MaxInt64>>10 {
			limit = kib << 10
		}
	}
	return min(limit, cgroupMemory(root))
}
