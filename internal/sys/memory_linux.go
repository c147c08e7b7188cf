package sys

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

var protections = [...]int{NoAccess: unix.PROT_NONE, Read: unix.PROT_READ, ReadWrite: unix.PROT_READ | unix.PROT_WRITE}

var modes = [...]int{Shared: unix.MAP_SHARED, Private: unix.MAP_PRIVATE, Overcommitted: unix.MAP_PRIVATE | unix.MAP_NORESERVE}

// Map maps length bytes of fd, or anonymous memory if fd is negative.
func Map(fd int, offset int64, length int, access Access, mode Mode) ([]byte, error) {
	flags := modes[mode]
	if fd < 0 {
		flags |= unix.MAP_ANONYMOUS
	}
	var p unsafe.Pointer
	err := Call("mmap", func() (err error) {
		p, err = unix.MmapPtr(fd, offset, nil, uintptr(length), protections[access], flags)
		return err
	})
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(p), length), nil
}

// Unmap removes a mapping.
func Unmap(b []byte) error {
	return released("munmap", unix.MunmapPtr(unsafe.Pointer(&b[0]), uintptr(len(b))))
}

// Blank replaces a mapping with addresses that fault and hold nothing. Taking
// away its access would not do: that keeps the file, and its locks, alive.
func Blank(b []byte) error {
	return Call("mmap (quarantine)", func() error {
		_, err := unix.MmapPtr(-1, 0, unsafe.Pointer(&b[0]), uintptr(len(b)), unix.PROT_NONE,
			unix.MAP_FIXED|unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
		return err
	})
}

// Protect changes the access to whole pages.
func Protect(b []byte, access Access) error {
	return Call("mprotect", func() error { return unix.Mprotect(b, protections[access]) })
}

// Sync writes changed pages to their file, and waits for that.
func Sync(b []byte) error {
	return Call("msync", func() error { return unix.Msync(b, unix.MS_SYNC) })
}

var advices = [...]int{
	Normal: unix.MADV_NORMAL, Sequential: unix.MADV_SEQUENTIAL, Random: unix.MADV_RANDOM,
	WillNeed: unix.MADV_WILLNEED, Discard: unix.MADV_DONTNEED,
	Populate: unix.MADV_POPULATE_READ, PopulateWrite: unix.MADV_POPULATE_WRITE,
}

// Advise gives the kernel a hint. Before Linux 5.14, the two Populate hints
// fail with EINVAL.
func Advise(b []byte, advice Advice) error {
	return Call("madvise", func() error { return unix.Madvise(b, advices[advice]) })
}

// Lock keeps pages in memory.
func Lock(b []byte) error { return Call("mlock", func() error { return unix.Mlock(b) }) }

// Unlock undoes Lock.
func Unlock(b []byte) error { return Call("munlock", func() error { return unix.Munlock(b) }) }
