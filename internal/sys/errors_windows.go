package sys

import (
	"cmp"
	"syscall"

	"golang.org/x/sys/windows"
)

// errnos gives the errno by which the library, and its users, know a cause on every system.
var errnos = map[syscall.Errno]syscall.Errno{
	windows.ERROR_NOT_ENOUGH_MEMORY:   syscall.ENOMEM,
	windows.ERROR_OUTOFMEMORY:         syscall.ENOMEM,
	windows.ERROR_COMMITMENT_LIMIT:    syscall.ENOMEM,
	windows.ERROR_NO_SYSTEM_RESOURCES: syscall.ENOMEM,
	windows.ERROR_NOT_ENOUGH_QUOTA:    syscall.ENOMEM,
	windows.ERROR_WORKING_SET_QUOTA:   syscall.ENOMEM,
	windows.ERROR_DISK_FULL:           syscall.ENOSPC,
	windows.ERROR_HANDLE_DISK_FULL:    syscall.ENOSPC,
	windows.ERROR_TOO_MANY_OPEN_FILES: syscall.EMFILE,
	windows.ERROR_ACCESS_DENIED:       syscall.EACCES,
	windows.ERROR_WRITE_PROTECT:       syscall.EROFS,
	windows.ERROR_FILE_EXISTS:         syscall.EEXIST,
	windows.ERROR_ALREADY_EXISTS:      syscall.EEXIST,
	windows.ERROR_NOACCESS:            syscall.EFAULT,
	windows.ERROR_INVALID_USER_BUFFER: syscall.EFAULT,
}

// A windowsError reads as the Clause of its code, and matches the errno too.
type windowsError struct{ code, errno syscall.Errno }

func (e windowsError) Error() string   { return Clause{e.code}.Error() }
func (e windowsError) Unwrap() []error { return []error{e.code, e.errno} }

func withErrno(err error) error {
	code, _ := err.(syscall.Errno) //nolint:errorlint // It comes bare from package windows.
	if code == 0 {
		return err
	}
	return windowsError{code, cmp.Or(errnos[code], code)}
}

// call is Call for a function of Windows.
func call(op string, fn func() error) error {
	return Call(op, func() error { return withErrno(fn()) })
}

// newHandle is call for a function that returns a handle. On error that is -1.
func newHandle(op string, open func() (windows.Handle, error)) (int, error) {
	return newFD(op, func() (int, error) {
		h, err := open()
		return int(h), withErrno(err)
	})
}

// These are what package windows does not wrap.
var (
	kernel32              = windows.NewLazySystemDLL("kernel32.dll")
	openFileMapping       = kernel32.NewProc("OpenFileMappingW")
	globalMemoryStatusEx  = kernel32.NewProc("GlobalMemoryStatusEx")
	prefetchVirtualMemory = kernel32.NewProc("PrefetchVirtualMemory")
)
