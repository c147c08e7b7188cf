//go:build tenure_posix

package sys

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"
)

// These stand in for the calls of calls_darwin.go, with the limits that those have.

const shmDir = "/dev/shm"

func shmOpen(name string, flag int, perm uint32) (int, error) {
	if len(name) > mostNameBytes {
		return -1, unix.ENAMETOOLONG
	}
	// What has no lasting name must not be bound by the size of /dev/shm, which macOS does not have.
	if strings.HasPrefix(name, unnamedPrefix) {
		return unix.MemfdCreate("tenure", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	}
	return unix.Open(shmDir+name, flag|unix.O_CLOEXEC|unix.O_NOFOLLOW|unix.O_NONBLOCK|largeFile, perm)
}

func shmUnlink(name string) error {
	if strings.HasPrefix(name, unnamedPrefix) {
		return nil
	}
	return unix.Unlink(shmDir + name)
}

func shmResize(fd int, size int64) error {
	size = int64(RoundUp(int(size)))
	if err := unix.Ftruncate(fd, size); err != nil {
		return err
	}
	_, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW)
	if !errors.Is(err, unix.EPERM) {
		return err
	}
	// A file in /dev/shm takes no seals, and would fault if that filled up.
	if size == 0 {
		return nil
	}
	return unix.Fallocate(fd, 0, 0, size)
}

func preallocate(fd int, length int64) error {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	return unix.Fallocate(fd, unix.FALLOC_FL_KEEP_SIZE, st.Size, length)
}

func fullSync(fd int) error { return unix.Fsync(fd) }

// AvailableMemory returns how much more memory the machine can give, if it says.
func AvailableMemory() (bytes int64, known bool) {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return 0, false
	}
	return (int64(info.Totalram) - int64(info.Sharedram) + int64(info.Freeswap)) * int64(info.Unit), true
}
