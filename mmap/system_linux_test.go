//go:build !tenure_posix

package mmap_test

const (
	reserveCall, flushCall = "fallocate", "msync"
	writerFDs              = 0
)
