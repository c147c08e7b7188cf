package sys

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Shared memory is a section that the paging file backs. Its name goes with its last handle, however
// the holder of that ends, so no name is ever stale.

const (
	// CreatorFDs is how many handles the creator of a name holds.
	CreatorFDs = 1
	// OpenerFDs is how many another process keeps once it has mapped the memory. One would keep the name from its next creator.
	OpenerFDs = 0

	secReserve, secCommit = 0x4000000, 0x8000000
)

func newSection(name *uint16, size int, kind uint32) (int, error) {
	bytes := uint64(RoundUp(max(size, 1))) // There are no empty sections.
	return newHandle("CreateFileMapping", func() (windows.Handle, error) {
		h, err := windows.CreateFileMapping(windows.InvalidHandle, nil, windows.PAGE_READWRITE|kind, uint32(bytes>>32), uint32(bytes), name)
		if err != nil && h != 0 {
			_ = windows.CloseHandle(h) // It is the section that had the name already.
		}
		if name != nil && errors.Is(err, windows.ERROR_INVALID_HANDLE) { // An object of another kind has it.
			err = windows.ERROR_ALREADY_EXISTS
		}
		return h, err
	})
}

// NewMemory returns a handle of size bytes of zeroed and committed shared memory, whose size nobody can change.
func NewMemory(size int) (int, error) { return newSection(nil, size, secCommit) }

// NewUncommittedMemory is NewMemory for a caller that calls Commit on each part before it is used.
func NewUncommittedMemory(size int) (int, error) { return newSection(nil, size, secReserve) }

// sectionName is what C gives to OpenFileMapping, and Python to SharedMemory.
func sectionName(name string) (*uint16, error) {
	if strings.Contains(name, `\`) || !utf8.ValidString(name) {
		return nil, fmt.Errorf(`%q is not a segment name on Windows; use UTF-8 with no "\"`, name)
	}
	return windows.UTF16PtrFromString(name)
}

// CreateNamed is NewMemory under a name. The caller closes fd, and gives claim to RemoveNamed.
func CreateNamed(name string, size int) (fd, claim int, err error) {
	wide, err := sectionName(name)
	if err != nil {
		return -1, -1, err
	}
	fd, err = newSection(wide, size, secCommit)
	return fd, -1, err
}

// RemoveNamed has nothing to do here.
func RemoveNamed(string, int) error { return nil }

// StaleNames finds none here.
func StaleNames(string, bool) ([]string, error) { return nil, nil }

// OpenNamed opens the memory that has a name, which the caller expects to have want bytes, and returns its size.
// Even on error, fd is the caller's to close unless it is negative.
func OpenNamed(name string, flag, want int) (fd int, size int64, err error) {
	wide, err := sectionName(name)
	if err != nil {
		return -1, 0, err
	}
	var rights uintptr = windows.FILE_MAP_READ
	if flag == os.O_RDWR {
		rights |= windows.FILE_MAP_WRITE
	}
	fd, err = newHandle("OpenFileMapping", func() (windows.Handle, error) {
		h, _, err := openFileMapping.Call(rights, 0, uintptr(unsafe.Pointer(wide)))
		if h != 0 {
			err = nil
		}
		return windows.Handle(h), err
	})
	if err != nil {
		return -1, 0, err
	}
	size, err = committedSize(fd)
	if want == 0 && size == int64(PageSize) { // That is as near to empty as a section can be.
		size = 0
	}
	return fd, size, err
}

// committedSize returns how much of a section, from its start, can be used. Only a view tells that.
func committedSize(section int) (size int64, err error) {
	whole, err := mapView("MapViewOfFile", section, 0, 0, windows.FILE_MAP_READ)
	if err != nil {
		return 0, err
	}
	defer windows.UnmapViewOfFile(addressOf(whole)) //nolint:errcheck // It was never touched.
	var r region
	err = call("VirtualQuery", func() (err error) { r, err = regionAt(whole); return err })
	if r.state != windows.MEM_COMMIT {
		return 0, err
	}
	return int64(r.size), err
}
