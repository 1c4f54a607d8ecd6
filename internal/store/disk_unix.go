//go:build linux || darwin

package store

import "syscall"

func freeBytes(dir string) (uint64, bool) {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(dir, &disk); err != nil || disk.Blocks == 0 { // some file systems give no sizes
		return 0, false
	}
	return disk.Bavail * uint64(disk.Bsize), true
}
