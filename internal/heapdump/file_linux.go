//go:build !tenure_posix

package heapdump

import "golang.org/x/sys/unix"

func createFile() (fd int, _ error) { return unix.MemfdCreate(FileName, unix.MFD_CLOEXEC) }
