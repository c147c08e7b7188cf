package native

/*
#include <fcntl.h>
#include <stdlib.h>
static __attribute__((noinline)) int open_null(void) { return open("/dev/null", O_RDONLY) > 0; }
*/
import "C"

import (
	"runtime/cgo"
	"unsafe"
)

func leakBlock() {
	C.CString("never freed") // c-heap
}

func leakDescriptor() {
	C.open_null() // descriptor
}

func leakHandle() {
	cgo.NewHandle("never deleted") // cgo-handle
}

func tidy() {
	C.free(unsafe.Pointer(C.CString("freed")))
	cgo.NewHandle("deleted").Delete()
}
