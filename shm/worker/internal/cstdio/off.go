//go:build !(linux || darwin) || !cgo || netgo

package cstdio

// Flush does nothing in a build that need not link libc.
func Flush() {}
