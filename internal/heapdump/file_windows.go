package heapdump

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/tenure/tenure/internal/sys"
)

// written returns what write puts in a file. It keeps off the seam in package sys, where
// a test may be making calls fail.
func written(write func(fd uintptr)) ([]byte, error) {
	file, err := createFile()
	if err != nil {
		return nil, err
	}
	defer windows.CloseHandle(file) //nolint:errcheck // It is temporary.
	write(uintptr(file))
	size, err := windows.Seek(file, 0, windows.FILE_END)
	if err != nil {
		return nil, os.NewSyscallError("SetFilePointerEx", err)
	}
	if size > int64(sys.MaxSize) {
		return nil, errTooLarge
	}
	section, err := windows.CreateFileMapping(file, nil, windows.PAGE_READONLY, 0, 0, nil)
	if err != nil {
		return nil, os.NewSyscallError("CreateFileMapping", err)
	}
	defer windows.CloseHandle(section) //nolint:errcheck // The view keeps it.
	address, err := windows.MapViewOfFile(section, windows.FILE_MAP_READ, 0, 0, 0)
	if err != nil {
		return nil, os.NewSyscallError("MapViewOfFile", err)
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), size), nil
}

// createFile returns a file that nobody else can open, and that goes with its last handle or view.
func createFile() (windows.Handle, error) {
	path := filepath.Join(os.TempDir(), fmt.Sprintf("%s-%x", FileName, rand.Uint64()))
	file := windows.InvalidHandle
	wide, err := windows.UTF16PtrFromString(path)
	if err == nil {
		file, err = windows.CreateFile(wide, windows.GENERIC_READ|windows.GENERIC_WRITE, 0, nil,
			windows.CREATE_NEW, windows.FILE_ATTRIBUTE_TEMPORARY|windows.FILE_FLAG_DELETE_ON_CLOSE, 0)
	}
	if err != nil {
		return file, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return file, nil
}

func release(data []byte) {
	if len(data) > 0 {
		_ = windows.UnmapViewOfFile(uintptr(unsafe.Pointer(&data[0]))) // It is a whole view.
	}
}
