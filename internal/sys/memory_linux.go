//go:build !tenure_posix

package sys

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// HasHugePages says that MapAligned and the hint Collapse exist.
	HasHugePages = true
	// SyncNeedsFile says that Sync reaches the disk only through a descriptor of the file.
	SyncNeedsFile = false
	// GrowsInPlace says that a mapping may reach past the end of its file, and follows the file as it grows.
	GrowsInPlace = true

	populate = unix.MAP_POPULATE
)

var advices = [...]int{
	Normal: unix.MADV_NORMAL, Sequential: unix.MADV_SEQUENTIAL, Random: unix.MADV_RANDOM,
	WillNeed: unix.MADV_WILLNEED, Discard: unix.MADV_DONTNEED,
	Populate: unix.MADV_POPULATE_READ, PopulateWrite: unix.MADV_POPULATE_WRITE, Collapse: unix.MADV_COLLAPSE,
}

// MapAligned is a shared and writable Map of a file's start, at a multiple of HugePageSize.
func MapAligned(fd int, length int) ([]byte, error) {
	room, err := Map(-1, 0, RoundUp(length)+HugePageSize, NoAccess, Overcommitted)
	if err != nil {
		return nil, err
	}
	lead := int(-uintptr(unsafe.Pointer(&room[0])) % HugePageSize)
	if err := mapOver(room[lead:][:length], fd); err != nil {
		UnmapSpare(room)
		return nil, err
	}
	if lead > 0 {
		UnmapSpare(room[:lead])
	}
	UnmapSpare(room[lead+RoundUp(length):])
	return room[lead : lead+length : lead+length], nil
}

// MovePages gives the pages of private, anonymous memory new addresses. The old ones stay mapped,
// and are empty. Before Linux 5.7 it fails with EINVAL.
func MovePages(b []byte) ([]byte, error) {
	var p unsafe.Pointer
	err := Call("mremap (quarantine)", func() (err error) {
		size := uintptr(len(b))
		p, err = unix.MremapPtr(unsafe.Pointer(&b[0]), size, nil, size, unix.MREMAP_MAYMOVE|unix.MREMAP_DONTUNMAP)
		return err
	})
	if err != nil {
		return nil, err
	}
	Announce(b)
	return unsafe.Slice((*byte)(p), len(b)), nil
}

// Sync writes changed pages to their file, and waits until they are on disk. It needs the file's
// descriptor only if SyncNeedsFile.
func Sync(b []byte, _ int) error {
	return Call("msync", func() error { return unix.Msync(b, unix.MS_SYNC) })
}
