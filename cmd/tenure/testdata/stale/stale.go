// Package stale keeps slices for too long.
package stale

// static char first(char *p) { return *(volatile char *)p; }
import "C"

import "unsafe"

func readInC(b []byte) byte { return byte(C.first((*C.char)(unsafe.Pointer(&b[0])))) }
