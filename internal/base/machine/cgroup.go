// Package machine tells how much memory and how many cores the process may use. On Linux that
// includes the limits of its control groups, of either version.
package machine

import (
	"io/fs"
	"iter"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// cgroupMemory returns the limit in bytes, or math.MaxInt64.
func cgroupMemory(root fs.FS) int64 {
	limit := int64(math.MaxInt64)
	for group := range groups(root, "memory") {
		limit = min(limit, groupMemory(root, group))
	}
	return limit
}

func groupMemory(root fs.FS, group string) int64 {
	if bytes := numbers(root, group, "memory.max", "memory.limit_in_bytes"); len(bytes) == 1 {
		return bytes[0]
	}
	return math.MaxInt64
}

// CgroupCores returns the quota of CPU time in cores, rounded up, or math.MaxInt32.
func CgroupCores(root fs.FS) int {
	limit := int64(math.MaxInt32)
	for group := range groups(root, "cpu") {
		if quota := numbers(root, group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"); len(quota) == 2 {
			limit = min(limit, (quota[0]-1)/quota[1]+1)
		}
	}
	return int(limit)
}

// groups yields the folders of the process's groups and of their ancestors. Any of them may hold
// the limit, and a container often sees its own group as the root.
func groups(root fs.FS, controller string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range strings.Lines(read(root, "proc/self/cgroup")) {
			fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
			if len(fields) < 3 || fields[1] != "" && !slices.Contains(strings.Split(fields[1], ","), controller) {
				continue
			}
			mount := "sys/fs/cgroup"
			if fields[1] != "" {
				mount = path.Join(mount, controller)
			}
			for group, last := path.Clean("/"+fields[2]), ""; group != last; group, last = path.Dir(group), group {
				if !yield(path.Join(mount, group)) {
					return
				}
			}
		}
	}
}

// numbers returns the positive numbers in a group's files. "max" and -1 mean no limit.
func numbers(root fs.FS, group string, files ...string) (all []int64) {
	for _, file := range files {
		for word := range strings.FieldsSeq(read(root, path.Join(group, file))) {
			if n, err := strconv.ParseInt(word, 10, 64); err == nil && n > 0 {
				all = append(all, n)
			}
		}
	}
	return all
}

func read(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, name) // a missing file sets no limit
	return string(text)
}
