package source

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

const notifiesOfFolders = true

func changeTime(info fs.FileInfo) int64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Ctim.Nano()
	}
	return 0
}

// localSystems refuse a lease only for a writer. Those of a network have other reasons too.
var localSystems = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC,
	0x2FC12FC1, // ZFS
}

// isOpenForWriting asks for a lease to read, which the kernel gives to a file's owner unless it has a writer. In doubt it says no.
func isOpenForWriting(file *os.File) bool {
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // Closing the file ends it too.
	}
	var system unix.Statfs_t
	return errors.Is(err, unix.EAGAIN) && unix.Fstatfs(int(file.Fd()), &system) == nil && slices.Contains(localSystems, uint32(system.Type))
}
