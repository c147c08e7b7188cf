//go:build !tenure_posix

package libc

/*
#include <errno.h>
#include <stdint.h>
#include <sys/mman.h>

static int tenure_unmap(uintptr_t start, size_t length) { return munmap((void *)start, length) ? errno : 0; }
static int tenure_discard(uintptr_t start, size_t length) { return madvise((void *)start, length, MADV_DONTNEED) ? errno : 0; }
*/
import "C"

import (
	"syscall"
	"unsafe"

	"github.com/tenure/tenure/internal/sys"
)

func init() {
	sys.Libc.Unmap = func(b []byte) error { return result(C.tenure_unmap(start(b), C.size_t(len(b)))) }
	sys.Libc.Discard = func(b []byte) error { return result(C.tenure_discard(start(b), C.size_t(len(b)))) }
}

func start(b []byte) C.uintptr_t { return C.uintptr_t(uintptr(unsafe.Pointer(unsafe.SliceData(b)))) }

func result(errno C.int) error {
	if errno != 0 {
		return syscall.Errno(errno)
	}
	return nil
}
