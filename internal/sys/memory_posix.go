//go:build darwin || (linux && tenure_posix)

package sys

import (
	"crypto/rand"
	"os"

	"golang.org/x/sys/unix"
)

const (
	// SyncNeedsFile says that Sync reaches the disk only through a descriptor of the file.
	SyncNeedsFile = true
	// GrowsInPlace says that a mapping may reach past the end of its file, and follows the file as it grows.
	GrowsInPlace = true

	populate = 0
)

var advices = [...]int{
	Normal: unix.MADV_NORMAL, Sequential: unix.MADV_SEQUENTIAL, Random: unix.MADV_RANDOM,
	WillNeed: unix.MADV_WILLNEED, Discard: unix.MADV_DONTNEED,
}

// Sync writes changed pages to their file, and waits until they are on disk. fd is negative if they have no file.
func Sync(b []byte, fd int) error {
	if err := Call("msync", func() error { return unix.Msync(b, unix.MS_SYNC) }); err != nil || fd < 0 {
		return err
	}
	if st, err := Fstat(fd); err != nil || st.ID == (FileID{}) { // Shared memory has no identity, and no disk.
		return err
	}
	return Fsync(fd)
}

// unnamedPrefix starts the name that memory has for an instant. No user's name has a second slash.
const unnamedPrefix = "/tenure/"

// NewMemory returns a descriptor of size bytes of zeroed shared memory, which has no name and no file.
// Nobody can change its size, and it can only be mapped, not read or written.
func NewMemory(size int) (int, error) {
	name := (unnamedPrefix + rand.Text())[:mostNameBytes]
	fd, err := newFD("shm_open", func() (int, error) { return shmOpen(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600) })
	if err != nil {
		return -1, err
	}
	// The name goes first, so that a kill in this instant leaves no memory behind it.
	if err = released("shm_unlink", shmUnlink(name)); err == nil {
		err = setSize(fd, size)
	}
	if err != nil {
		_ = unix.Close(fd) // Nothing has been written through it.
		return -1, err
	}
	return fd, nil
}

// NewUncommittedMemory is NewMemory for a caller that calls Commit on each part before it is used.
func NewUncommittedMemory(size int) (int, error) { return NewMemory(size) }

// Commit does nothing here: a page is given when it is first touched, and cannot be reserved before.
func Commit([]byte) error { return nil }

func setSize(fd, size int) error {
	// The kernel would make an object for each piece of it, however many, and none could be mapped.
	const addressSpace = 1 << 47
	return Call("ftruncate", func() error {
		if int64(size) >= addressSpace {
			return unix.ENOMEM
		}
		return shmResize(fd, int64(size))
	})
}
