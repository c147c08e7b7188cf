package sys

import "syscall"

// Close closes a handle.
func Close(fd int) error { return released("CloseHandle", syscall.CloseHandle(syscall.Handle(fd))) }
