//go:build linux || darwin || freebsd

package node

import "syscall"

// diskFree returns how many bytes this process may still write to the disk that holds dir.
func diskFree(dir string) (free int64, known bool) {
	var disk syscall.Statfs_t
	if syscall.Statfs(dir, &disk) != nil {
		return 0, false
	}
	return int64(float64(disk.Bavail) * float64(disk.Bsize)), true
}
