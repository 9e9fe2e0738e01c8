package machine

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestCores(t *testing.T) {
	for _, c := range []struct {
		files map[string]string
		want  int
	}{
		{nil, math.MaxInt32},
		{map[string]string{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/cpu.max": "max 100000\n"}, math.MaxInt32},
		{map[string]string{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/cpu.max": "50000 100000\n"}, 1},
		{map[string]string{"proc/self/cgroup": "0::/pod/job\n", "sys/fs/cgroup/pod/cpu.max": "250000 100000\n", "sys/fs/cgroup/pod/job/cpu.max": "800000 100000\n"}, 3},
		{map[string]string{"proc/self/cgroup": "3:cpu,cpuacct:/job\n", "sys/fs/cgroup/cpu/job/cpu.cfs_quota_us": "100000\n", "sys/fs/cgroup/cpu/job/cpu.cfs_period_us": "100000\n"}, 1},
		{map[string]string{"proc/self/cgroup": "3:cpu:/\n", "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1\n", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n"}, math.MaxInt32},
	} {
		root := fstest.MapFS{}
		for name, text := range c.files {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := CgroupCores(root); got != c.want {
			t.Errorf("%q: %d cores, want %d", c.files, got, c.want)
		}
	}
}
