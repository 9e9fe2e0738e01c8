package machine

import "golang.org/x/sys/unix"

func installedMemory() int64 {
	bytes, _ := unix.SysctlUint64("hw.memsize") // 0 after an error
	return int64(bytes)
}
