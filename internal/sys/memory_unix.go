//go:build linux || darwin

package sys

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

var protections = [...]int{NoAccess: unix.PROT_NONE, Read: unix.PROT_READ, ReadWrite: unix.PROT_READ | unix.PROT_WRITE}

var modes = [...]int{Shared: unix.MAP_SHARED, Private: unix.MAP_PRIVATE, Overcommitted: unix.MAP_PRIVATE | unix.MAP_NORESERVE}

// Map maps length bytes of fd, or anonymous memory if fd is negative.
func Map(fd int, offset int64, length int, access Access, mode Mode) ([]byte, error) {
	return mapAs("mmap", fd, offset, length, access, modes[mode])
}

// MapSpare is a writable Map that the caller can do without. That of a file is shared, and
// on Linux has its pages mapped at once, which is far cheaper than a fault for each.
func MapSpare(fd int, offset int64, length int) ([]byte, error) {
	flags := unix.MAP_SHARED | populate
	if fd < 0 {
		flags = unix.MAP_PRIVATE
	}
	return mapAs("mmap (quarantine)", fd, offset, length, ReadWrite, flags)
}

func mapAs(op string, fd int, offset int64, length int, access Access, flags int) ([]byte, error) {
	if fd < 0 {
		flags |= unix.MAP_ANON
	}
	var p unsafe.Pointer
	err := Call(op, func() (err error) {
		p, err = unix.MmapPtr(fd, offset, nil, uintptr(length), protections[access], flags)
		return err
	})
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(p), length), nil
}

// mapOver replaces mem with a shared and writable mapping of a file's start.
func mapOver(mem []byte, fd int) error {
	return Call("mmap", func() error {
		_, err := unix.MmapPtr(fd, 0, unsafe.Pointer(&mem[0]), uintptr(len(mem)), protections[ReadWrite], unix.MAP_SHARED|unix.MAP_FIXED)
		return err
	})
}

// Unmap removes a mapping.
func Unmap(b []byte) error { return released("munmap", unmap(b)) }

func unmap(b []byte) error {
	if Libc.Unmap != nil {
		return callLibc(Libc.Unmap, b)
	}
	return unix.MunmapPtr(unsafe.Pointer(&b[0]), uintptr(len(b)))
}

// Blank replaces a mapping with addresses that fault and hold nothing. Taking
// away its access would not do: that keeps the file, and its locks, alive.
// Even on error, what the mapping held may be lost.
func Blank(b []byte) error {
	Announce(b)
	return Call("mmap (quarantine)", func() error {
		_, err := unix.MmapPtr(-1, 0, unsafe.Pointer(&b[0]), uintptr(len(b)), unix.PROT_NONE,
			unix.MAP_FIXED|unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
		return err
	})
}

// UnmapSpare is Unmap for addresses that hold no memory, so that a failure is nobody's concern.
func UnmapSpare(b []byte) { _ = unmap(b) }

// Shut makes whole pages of a writable mapping fault. They keep their contents. On error, some
// of them may have been shut.
func Shut(b []byte) error {
	return Call("mprotect (quarantine)", func() error { return unix.Mprotect(b, unix.PROT_NONE) })
}

// Unshut undoes Shut. It fails only if it has to split a mapping, and the kernel allows no more.
func Unshut(b []byte) error {
	return released("mprotect (quarantine)", unix.Mprotect(b, protections[ReadWrite]))
}

// AddressSpaceLimit returns RLIMIT_AS, if there is one.
func AddressSpaceLimit() (bytes int64, limited bool) {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_AS, &limit) != nil || limit.Cur > uint64(MaxAmount) {
		return 0, false
	}
	return int64(limit.Cur), true
}

// Protect changes the access to whole pages.
func Protect(b []byte, access Access) error {
	return Call("mprotect", func() error { return unix.Mprotect(b, protections[access]) })
}

// Advise gives the kernel a hint. The two Populate hints fail with EINVAL but on Linux 5.14 and
// later, as does Collapse but on 6.1 and later.
func Advise(b []byte, advice Advice) error {
	if int(advice) >= len(advices) {
		return unix.EINVAL
	}
	return Call("madvise", func() error {
		if advice == Discard && Libc.Discard != nil {
			return callLibc(Libc.Discard, b)
		}
		return unix.Madvise(b, advices[advice])
	})
}

// Absent returns how many bytes of some whole pages are not in memory. It counts those that the
// kernel will not tell of as present.
func Absent(b []byte) (absent int64) {
	var present [4096]byte
	for len(b) > 0 {
		n := min(len(b), len(present)*PageSize)
		_, _, errno := unix.Syscall(mincoreCall, uintptr(unsafe.Pointer(&b[0])), uintptr(n), uintptr(unsafe.Pointer(&present)))
		for _, page := range present[:RoundUp(n)/PageSize] {
			if errno == 0 && page&touchedBits == 0 {
				absent += int64(PageSize)
			}
		}
		b = b[n:]
	}
	return absent
}

// Lock keeps pages in memory.
func Lock(b []byte) error { return Call("mlock", func() error { return unix.Mlock(b) }) }

// Unlock undoes Lock.
func Unlock(b []byte) error { return Call("munlock", func() error { return unix.Munlock(b) }) }
