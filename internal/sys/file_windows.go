package sys

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// HasSyntheticFiles says that some regular files, as in /proc, claim to be empty and are not.
const HasSyntheticFiles = false

// CanPassDescriptors returns nil where a descriptor can be inherited by number, or sent over a socket.
func CanPassDescriptors() error {
	return fmt.Errorf("%w: Windows passes no descriptor to a child or over a socket", errors.ErrUnsupported)
}

// Close closes a handle.
func Close(fd int) error { return released("CloseHandle", windows.CloseHandle(windows.Handle(fd))) }

// openFile returns a handle that is not inherited, and that hinders nobody from using, renaming or removing the file.
func openFile(path string, access, disposition, flags uint32) (windows.Handle, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return windows.InvalidHandle, err
	}
	const share = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	return windows.CreateFile(name, access, share, nil, disposition, flags, 0)
}

// Open opens a path with os.O_RDONLY or os.O_RDWR. With os.O_CREATE it makes a file that must not exist yet,
// which has the permissions that its folder hands down.
func Open(path string, flag int, _ fs.FileMode) (int, error) {
	var access, disposition, flags uint32 = windows.GENERIC_READ, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS // That opens a folder too.
	if flag&os.O_RDWR != 0 {
		access |= windows.GENERIC_WRITE
	}
	if flag&os.O_CREATE != 0 {
		disposition, flags = windows.CREATE_NEW, windows.FILE_FLAG_OPEN_REPARSE_POINT // A dangling link exists.
	}
	return newHandle("CreateFile", func() (windows.Handle, error) { return openFile(path, access, disposition, flags) })
}

// OpenToRead opens a file for package os, which by itself would fail while the file is being renamed.
func OpenToRead(path string) (*os.File, error) {
	h, err := openFile(path, windows.GENERIC_READ, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(h), path), nil
}

// Dup returns another handle for the same object.
func Dup(fd int) (int, error) {
	return newHandle("DuplicateHandle", func() (h windows.Handle, err error) {
		self := windows.CurrentProcess()
		err = windows.DuplicateHandle(self, windows.Handle(fd), self, &h, 0, false, windows.DUPLICATE_SAME_ACCESS)
		return h, err
	})
}

// Fstat describes an open file.
func Fstat(fd int) (st Stat, err error) {
	err = call("GetFileInformationByHandle", func() (err error) { st, err = stat(windows.Handle(fd)); return err })
	return st, err
}

func stat(h windows.Handle) (Stat, error) {
	switch kind, err := windows.GetFileType(h); {
	case err != nil:
		return Stat{}, err
	case kind == windows.FILE_TYPE_PIPE:
		return Stat{Type: fs.ModeNamedPipe}, nil
	case kind != windows.FILE_TYPE_DISK:
		return Stat{Type: fs.ModeDevice}, nil
	}
	var info windows.ByHandleFileInformation
	err := windows.GetFileInformationByHandle(h, &info)
	st := Stat{
		ID:   FileID{uint64(info.VolumeSerialNumber), uint64(info.FileIndexHigh)<<32 | uint64(info.FileIndexLow)},
		Size: int64(info.FileSizeHigh)<<32 | int64(info.FileSizeLow),
	}
	if info.FileAttributes&windows.FILE_ATTRIBUTE_DIRECTORY != 0 {
		st.Type = fs.ModeDir
	}
	return st, err
}

func statPath(path string, flags uint32) (Stat, error) {
	h, err := openFile(path, windows.FILE_READ_ATTRIBUTES, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS|flags)
	if err != nil {
		return Stat{}, err
	}
	defer windows.CloseHandle(h) //nolint:errcheck // opened for reading
	return stat(h)
}

// Truncate sets a file's size without reserving space for it, if the file system has sparse files.
func Truncate(fd int, size int64) error {
	var returned uint32
	_ = windows.DeviceIoControl(windows.Handle(fd), windows.FSCTL_SET_SPARSE, nil, 0, nil, 0, &returned, nil) // FAT has none.
	return Allocate(fd, 0, size)
}

// Allocate extends a file to cover a range, which reserves the space unless the file is sparse or compressed.
func Allocate(fd int, offset, length int64) error {
	return call("SetEndOfFile", func() error { return windows.Ftruncate(windows.Handle(fd), offset+length) })
}

// Available returns how many bytes the file system of fd has free, and whether
// it keeps its files in memory. Free is negative if there is no telling.
func Available(fd int) (free int64, inMemory bool, err error) {
	path := make([]uint16, windows.MAX_PATH)
	n, err := windows.GetFinalPathNameByHandle(windows.Handle(fd), &path[0], uint32(len(path)), 0)
	var bytes uint64
	if err == nil && int(n) < len(path) {
		dir, _ := filepath.Split(windows.UTF16ToString(path))
		if windows.GetDiskFreeSpaceEx(windows.StringToUTF16Ptr(dir), &bytes, nil, nil) == nil {
			return int64(min(bytes, uint64(MaxAmount))), false, nil
		}
	}
	return -1, false, nil // Allocate will tell, and takes all of the space or none.
}

// WriteAt writes all of p at an offset.
func WriteAt(fd int, p []byte, offset int64) error {
	for len(p) > 0 {
		var n uint32
		err := call("WriteFile", func() error {
			at := windows.Overlapped{Offset: uint32(offset), OffsetHigh: uint32(offset >> 32)}
			return windows.WriteFile(windows.Handle(fd), p[:min(len(p), mostPerWrite)], &n, &at)
		})
		if err != nil {
			return err
		}
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}

// Fsync waits until a file's data is on disk.
func Fsync(fd int) error {
	return call("FlushFileBuffers", func() error { return windows.FlushFileBuffers(windows.Handle(fd)) })
}

// IsWritable reports whether a file can be mapped for writing through fd.
func IsWritable(fd int) bool {
	section, err := windows.CreateFileMapping(windows.Handle(fd), nil, windows.PAGE_READWRITE, 0, 0, nil)
	if err == nil {
		_ = windows.CloseHandle(section) // It was never mapped.
	}
	return !errors.Is(err, windows.ERROR_ACCESS_DENIED)
}

// SameFile reports whether path is known to name the file that fd has open.
func SameFile(path string, fd int) bool {
	named, namedErr := statPath(path, 0)
	open, openErr := stat(windows.Handle(fd))
	if open.ID.Dev == 0 { // Wine forgets the volume of a file that has been renamed.
		open.ID.Dev = named.ID.Dev
	}
	return namedErr == nil && openErr == nil && open.Type == 0 && named.ID == open.ID
}

// RemoveIfSame removes path if it still names the file id. The caller keeps that file open, so that
// its number cannot have been reused, but not mapped, since then Windows may refuse.
func RemoveIfSame(path string, id FileID) error {
	st, err := statPath(path, windows.FILE_FLAG_OPEN_REPARSE_POINT)
	if err == nil && st.ID != id {
		return nil
	}
	return removed(path, err)
}

// removed removes path unless looking at it has failed. It is no error if there is no such file.
func removed(path string, err error) error {
	if err == nil {
		err = windows.Unlink(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return released("DeleteFile", withErrno(err))
}

// RemoveOpen removes path if it still names the file that fd has open.
func RemoveOpen(path string, fd int) error {
	st, err := stat(windows.Handle(fd))
	if err != nil {
		return released("GetFileInformationByHandle", err)
	}
	return RemoveIfSame(path, st.ID)
}
