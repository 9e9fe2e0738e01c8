package machine

import (
	"slices"

	"golang.org/x/sys/unix"
)

func onNetwork(path string) bool {
	const lustre, gpfs, beegfs, weka, panfs = 0x0bd00bd0, 0x47504653, 0x19830326, 0x18031977, 0xaad7aaea
	var system unix.Statfs_t
	return unix.Statfs(path, &system) == nil && slices.Contains([]uint32{
		unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC,
		lustre, gpfs, beegfs, weka, panfs,
	}, uint32(system.Type))
}
