package machine

import (
	"cmp"
	"io/fs"
	"math"
	"os"
	"path"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
)

// assumedMemory stands in where the system's own figure cannot be read.
const assumedMemory = 8 << 30

// Memory returns the bytes that the process may use: the least of the machine's memory, its
// container's limit and GOMEMLIMIT.
func Memory() int64 { return min(systemLimit(os.DirFS("/")), debug.SetMemoryLimit(-1)) }

func systemLimit(root fs.FS) int64 { return min(machineMemory(root), cgroupMemory(root)) }

func machineMemory(root fs.FS) int64 {
	return cmp.Or(sum(root, "proc/meminfo", "MemTotal:")<<10, installedMemory(), assumedMemory)
}

// Spare returns the bytes of the machine's memory, and of the container's limit, that no process
// holds, and that limit. The page cache counts as spare. Outside Linux all memory does.
func Spare() (spare, limit int64) { return spareOf(os.DirFS("/")) }

func spareOf(root fs.FS) (spare, limit int64) {
	spare = machineMemory(root) - sum(root, "proc/meminfo", "AnonPages:", "Shmem:")<<10
	for group := range groups(root, "memory") {
		if limit := groupMemory(root, group); limit < math.MaxInt64 {
			stat := path.Join(group, "memory.stat") // version 1 has "shmem" too, without the groups below
			spare = min(spare, limit-max(sum(root, stat, "anon", "shmem"), sum(root, stat, "total_rss", "total_shmem")))
		}
	}
	return max(0, spare), systemLimit(root)
}

// Held returns the bytes that this process holds apart from mapped files, or 0 outside Linux.
func Held() int64 { return sum(os.DirFS("/"), "proc/self/status", "RssAnon:") << 10 }

// sum adds up the numbers that follow some names at the start of a file's lines.
func sum(root fs.FS, file string, names ...string) (total int64) {
	for line := range strings.Lines(read(root, file)) {
		if words := strings.Fields(line); len(words) > 1 && slices.Contains(names, words[0]) {
			n, _ := strconv.ParseInt(words[1], 10, 52)
			total += n
		}
	}
	return total
}

// OnNetwork reports whether a path is on a file system that other hosts may share. It knows only on
// Linux. Tests replace it.
var OnNetwork = onNetwork
