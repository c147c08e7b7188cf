package plugin

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdlib.h>

static int call(void *function, int arg) { return ((int (*)(int))function)(arg); }
static void *call_with(void *function, void *arg) { return ((void *(*)(void *))function)(arg); }
*/
import "C"

import (
	"errors"
	"unsafe"
)

// A Library has been loaded.
type Library struct{ handle unsafe.Pointer }

// Open loads a shared library.
func Open(path string) (Library, error) {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	handle := C.dlopen(name, C.RTLD_NOW)
	if handle == nil {
		return Library{}, errors.New("cannot load " + path)
	}
	return Library{handle}, nil
}

// Call calls a function that takes an int and returns one.
func (l Library) Call(function string, arg int) int {
	name := C.CString(function)
	defer C.free(unsafe.Pointer(name))
	return int(C.call(C.dlsym(l.handle, name), C.int(arg)))
}

// CallWith calls a function that takes a pointer and returns one.
func (l Library) CallWith(function string, arg unsafe.Pointer) unsafe.Pointer {
	name := C.CString(function)
	found := C.dlsym(l.handle, name)
	C.free(unsafe.Pointer(name))
	return C.call_with(found, arg)
}

// Close unloads the library.
func (l Library) Close() error {
	if C.dlclose(l.handle) != 0 {
		return errors.New("dlclose failed")
	}
	return nil
}
