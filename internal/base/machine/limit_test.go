package machine

import (
	"cmp"
	"testing"
	"testing/fstest"
)

func TestSystemLimit(t *testing.T) {
	const machine = "MemTotal:       1000 kB\nMemFree: 1 kB\n"
	for name, c := range map[string]struct {
		files map[string]string
		want  int64
	}{
		"not Linux": {nil, cmp.Or(installedMemory(), assumedMemory)},
		"no limit":  {map[string]string{"proc/meminfo": machine, "proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"}, 1024000},
		"on a parent": {map[string]string{"proc/meminfo": machine, "proc/self/cgroup": "0::/job/step\n",
			"sys/fs/cgroup/job/step/memory.max": "max\n", "sys/fs/cgroup/job/memory.max": "5000\n"}, 5000},
		"version 1": {map[string]string{"proc/meminfo": machine, "proc/self/cgroup": "3:cpu:/a\n2:memory:/docker/abc\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "7000\n"}, 7000},
	} {
		root := fstest.MapFS{}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := systemLimit(root); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestSpareLeavesOutWhatProcessesHold(t *testing.T) {
	for stat, want := range map[string]int64{
		"": 409_600, "file 9\nanon 200000\nshmem 1\n": 299_999, "rss 1\nshmem 5\ntotal_rss 490000\ntotal_shmem 5\n": 9995, "anon 600000\n": 0,
	} {
		root := fstest.MapFS{
			"proc/meminfo":                  {Data: []byte("MemTotal: 1000 kB\nAnonPages: 300 kB\nShmem: 300 kB\n")},
			"proc/self/cgroup":              {Data: []byte("0::/job\n")},
			"sys/fs/cgroup/job/memory.max":  {Data: []byte("500000\n")},
			"sys/fs/cgroup/job/memory.stat": {Data: []byte(stat)},
		}
		if got, limit := spareOf(root); got != want || limit != 500_000 {
			t.Errorf("%q: got %d of %d, want %d", stat, got, limit, want)
		}
	}
}
