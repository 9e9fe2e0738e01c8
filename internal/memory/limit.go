package memory

import (
	"io/fs"
	"math"
	"os"
	"path"
	"runtime/debug"
	"strconv"
	"strings"
)

// assumedMemory stands in where the system's own figure cannot be read.
const assumedMemory = 8 << 30

// Limit returns the bytes that the process may use: the least of the machine's memory, its
// container's limit and GOMEMLIMIT. Outside Linux the machine is taken to have 8 GiB.
func Limit() int64 { return min(systemLimit(os.DirFS("/")), debug.SetMemoryLimit(-1)) }

func systemLimit(root fs.FS) int64 {
	read := func(name string) string {
		text, _ := fs.ReadFile(root, name) // a missing file sets no limit
		return string(text)
	}
	limit := int64(assumedMemory)
	if fields := strings.Fields(read("proc/meminfo")); len(fields) > 1 && fields[0] == "MemTotal:" {
		if kib, err := strconv.ParseInt(fields[1], 10, 64); err == nil && kib < math.MaxInt64>>10 {
			limit = kib << 10
		}
	}
	for line := range strings.Lines(read("proc/self/cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || fields[1] != "" && !strings.Contains(fields[1], "memory") {
			continue
		}
		mount, file := "sys/fs/cgroup", "memory.max"
		if fields[1] != "" {
			mount, file = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
		}
		// Any ancestor may hold the limit, and a container often sees its own group as the root.
		for group := path.Clean("/" + fields[2]); ; group = path.Dir(group) {
			if bytes, err := strconv.ParseInt(strings.TrimSpace(read(path.Join(mount, group, file))), 10, 64); err == nil {
				limit = min(limit, bytes)
			}
			if group == "/" {
				break
			}
		}
	}
	return limit
}
