//go:build mpi

package ranks

/*
#cgo pkg-config: ompi-c
#cgo LDFLAGS: -lopen-pal
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

// Open MPI's caches of registered memory use these.
extern char opal_memory_base_framework[];
int mca_base_framework_open(void *framework, int flags);
int opal_mem_hooks_register_release(void (*hook)(void *, size_t, void *, bool), void *data);

static _Atomic uintptr_t watched;
static _Atomic bool heard;

static void on_release(void *start, size_t length, void *data, bool in_allocator) {
	if (watched - (uintptr_t)start < length) heard = true;
}

static int hook(void) {
	return mca_base_framework_open(opal_memory_base_framework, 0) || opal_mem_hooks_register_release(on_release, NULL);
}

static void watch(uintptr_t address) { watched = address, heard = false; }
static bool was_heard(void) { return heard; }

static int world_size(void) {
	int size;
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	return size;
}
*/
import "C"

import "unsafe"

// InMPI calls fn between MPI_Init and MPI_Finalize, with the number of ranks.
func InMPI(fn func(size int)) {
	C.MPI_Init(nil, nil) // An error ends the process.
	fn(int(C.world_size()))
	C.MPI_Finalize()
}

// Hook registers with Open MPI as one of its caches would, and reports whether it could.
func Hook() bool { return C.hook() == 0 }

// Heard reports whether the hook is told, while fn runs, that the page of p has gone.
func Heard(p *byte, fn func()) bool {
	C.watch(C.uintptr_t(uintptr(unsafe.Pointer(p))))
	fn()
	return bool(C.was_heard())
}
