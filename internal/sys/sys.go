// Package sys is every system call that acquires or releases a resource, behind
// a seam through which tests make any of them fail.
//
// Descriptors are plain integers, because an os.File has a finalizer, and each
// is made close-on-exec before any child can inherit it. On Windows they are handles.
//
// There are three back ends: Linux, POSIX and Windows. The POSIX one is for macOS, and the build tag
// tenure_posix selects it on Linux, with stand-ins for the few calls of calls_darwin.go. Elsewhere
// most functions return errors.ErrUnsupported.
package sys

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"sync/atomic"
	"syscall"
)

// ErrUnsupported is the answer of every call that needs Linux.
var ErrUnsupported = fmt.Errorf("%w: this needs Linux", errors.ErrUnsupported)

var injector atomic.Pointer[func(op string) error]

// Inject offers every call, by name, to fail until restore is called. If fail
// returns an error, a call that acquires is not made, and a call that releases
// is made and then reports the error, as close(2) does.
func Inject(fail func(op string) error) (restore func()) {
	old := injector.Swap(&fail)
	return func() { injector.Store(old) }
}

func fault(op string) error {
	if fail := injector.Load(); fail != nil {
		return (*fail)(op)
	}
	return nil
}

// Call runs fn as the system call op, again for as long as it is interrupted.
func Call(op string, fn func() error) error {
	for {
		err := fault(op)
		if err == nil {
			err = fn()
		}
		if err != syscall.EINTR { //nolint:errorlint // a bare errno, not an error that wraps one
			return os.NewSyscallError(op, err)
		}
	}
}

// released reports the result of a call that must not be made twice: even when
// interrupted it has let go, and the number may already be someone else's.
func released(op string, err error) error {
	if err == nil {
		err = fault(op)
	}
	if errors.Is(err, syscall.EINTR) {
		return nil
	}
	return os.NewSyscallError(op, err)
}

// newFD is Call for a call that returns a descriptor. On error that is -1.
func newFD(op string, open func() (int, error)) (fd int, err error) {
	if err = Call(op, func() (err error) { fd, err = open(); return err }); err != nil {
		return -1, err
	}
	return fd, nil
}

// ErrInUse follows the error of a Draft's Replace that may be tried again.
var ErrInUse = errors.New("on Windows a file that is open, mapped or read-only is not replaced, so close it everywhere, or use another path")

// A FileID identifies a file for as long as it exists.
type FileID struct{ Dev, Ino uint64 }

// Stat is what the library needs to know of a file.
type Stat struct {
	ID   FileID
	Size int64
	Type fs.FileMode // only the type bits

	Sticky bool
}

// Access is what a mapping allows.
type Access int

// The kinds of access.
const (
	NoAccess Access = iota
	Read
	ReadWrite
)

// Mode is who sees the writes to a mapping.
type Mode int

// The modes. Overcommitted is Private, and may be larger than the machine.
const (
	Shared Mode = iota
	Private
	Overcommitted
)

// Advice is a hint about a range of memory.
type Advice int

// The hints. Populate and PopulateWrite fault pages in. Discard gives up those of a shared mapping
// for now; what it does to private ones differs from system to system. Collapse makes one huge page of a
// range that has at least one ordinary page.
const (
	Normal Advice = iota
	Sequential
	Random
	WillNeed
	Discard
	Populate
	PopulateWrite
	Collapse
)

// ErrUnmapped is among the errors of a Blank that has removed the mapping, and lost its addresses.
var ErrUnmapped = errors.New("the addresses were lost")

// HugePageSize is that of a huge page where the ordinary ones have 4 KiB.
const HugePageSize = 2 << 20

// PageSize is the size of a page on this machine.
var PageSize = os.Getpagesize()

// RoundUp rounds n up to whole pages. n is at most MaxSize.
func RoundUp(n int) int { return (n + PageSize - 1) &^ (PageSize - 1) }

// MaxAmount bounds a number of bytes that need not fit in the address space, such
// as an offset in a file, so that sums of a few of them cannot overflow an int64.
const MaxAmount int64 = 1<<61 - 1

// MaxSize bounds the size of anything that is mapped. A header and the rounding to
// pages can be added to it in an int. The sum of two sizes needs an int64, because
// on a 32-bit machine MaxSize is nearly 2 GiB.
const MaxSize = int(min(MaxAmount, math.MaxInt-16<<20))
