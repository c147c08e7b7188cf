//go:build darwin || (linux && tenure_posix)

package mmap_test

const (
	reserveCall, flushCall = "fcntl (F_PREALLOCATE)", "fcntl (F_FULLFSYNC)"
	writerFDs              = 1
)
