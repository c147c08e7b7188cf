//go:build !linux && !windows

package sys

import "syscall"

// Close closes a descriptor.
func Close(fd int) error { return released("close", syscall.Close(fd)) }
