//go:build !linux || !cgo || netgo

package cstdio

// Flush does nothing in a build that need not link libc.
func Flush() {}
