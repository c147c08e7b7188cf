package sys

import (
	"cmp"
	"encoding/binary"
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file is all of the POSIX back end that Linux cannot run. There, calls_linux.go and
// standin_linux.go take its place.

const (
	// HasSyntheticFiles says that some regular files, as in /proc, claim to be empty and are not.
	HasSyntheticFiles = false

	largeFile              = 0
	setOwnLock, getOwnLock = 90, 92     // These are F_OFD_SETLK and F_OFD_GETLK.
	touchedBits            = 0x1 | 0x20 // These are MINCORE_INCORE and MINCORE_PAGED_OUT.
	renameIfNewCall        = "renamex_np"
)

// Package unix has no libSystem wrappers for these calls, and cgo may be off, so they are made by number.
//
//nolint:staticcheck // That is what it deprecates.
const mincoreCall, shmOpenCall, shmUnlinkCall = unix.SYS_MINCORE, unix.SYS_SHM_OPEN, unix.SYS_SHM_UNLINK

func renameIfNew(from, to string) error { return unix.RenamexNp(from, to, unix.RENAME_EXCL) }

// typeOf counts shared memory, to which fstat gives no type, as a regular file.
func typeOf(st *unix.Stat_t) uint32 { return cmp.Or(uint32(st.Mode&unix.S_IFMT), unix.S_IFREG) }

func callWithName(number uintptr, name string, a, b uintptr) (int, error) {
	p, err := unix.BytePtrFromString(name)
	if err != nil {
		return -1, err
	}
	result, _, errno := unix.Syscall(number, uintptr(unsafe.Pointer(p)), a, b)
	if errno != 0 {
		return -1, errno
	}
	return int(result), nil
}

// shmOpen returns a descriptor that the kernel has made close-on-exec.
func shmOpen(name string, flag int, perm uint32) (int, error) {
	return callWithName(shmOpenCall, name, uintptr(flag), uintptr(perm))
}

func shmUnlink(name string) error {
	_, err := callWithName(shmUnlinkCall, name, 0, 0)
	return err
}

// shmResize works once for each object, and rounds the size up to whole pages.
func shmResize(fd int, size int64) error { return unix.Ftruncate(fd, size) }

// preallocate reserves length bytes after the end of a file, and leaves its size alone.
func preallocate(fd int, length int64) error {
	return unix.FcntlFstore(uintptr(fd), unix.F_PREALLOCATE, &unix.Fstore_t{Flags: unix.F_ALLOCATEALL, Posmode: unix.F_PEOFPOSMODE, Length: length})
}

// fullSync is fsync, and also empties the drive's own cache, which fsync does not.
func fullSync(fd int) error {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_FULLFSYNC, 0)
	if lacks(err) || errors.Is(err, unix.ENOTTY) { // SMB, for one, has only the weaker call.
		return unix.Fsync(fd)
	}
	return err
}

// AvailableMemory returns how much more memory the machine can give, if it says.
func AvailableMemory() (bytes int64, known bool) {
	total, totalErr := unix.SysctlUint64("hw.memsize")
	percentFree, levelErr := unix.SysctlUint32("kern.memorystatus_level")
	if totalErr != nil || levelErr != nil {
		return 0, false
	}
	if percentFree == 0 { // The kernel has not worked it out yet.
		percentFree = 100
	}
	bytes = int64(total / 100 * uint64(percentFree))
	if swap, err := unix.SysctlRaw("vm.swapusage"); err == nil && len(swap) >= 16 {
		bytes += int64(binary.NativeEndian.Uint64(swap[8:])) // This is xsu_avail.
	}
	return bytes, true
}
