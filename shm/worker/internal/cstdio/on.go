//go:build (linux || darwin) && cgo && !netgo

package cstdio

/*
#include <stdio.h>

static void flush(void) {
	fflush(stdout);
	fflush(stderr);
}

static void unbuffer(void) {
	flush(); // A library's constructor may have printed already.
	setvbuf(stdout, NULL, _IONBF, 0);
}
*/
import "C"

import "syscall"

// This does not wait for worker.Main, since a binding's init may print and crash too.
func init() {
	if _, inWorker := syscall.Getenv(WorkerVar); inWorker {
		C.unbuffer()
	}
}

// Flush empties stdout and stderr, in case a library has given them buffers again.
func Flush() { C.flush() }
