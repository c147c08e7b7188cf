package procfs

import "golang.org/x/sys/unix"

// PipeSize returns the capacity of a pipe, and zero for anything else.
func (d Descriptor) PipeSize() int {
	size, _ := unix.FcntlInt(uintptr(d.FD), unix.F_GETPIPE_SZ, 0)
	return max(size, 0)
}

// IsNonblockingAndPrivate reports whether d has O_NONBLOCK, and closes on exec.
func (d Descriptor) IsNonblockingAndPrivate() bool {
	status, err := unix.FcntlInt(uintptr(d.FD), unix.F_GETFL, 0)
	flags, _ := unix.FcntlInt(uintptr(d.FD), unix.F_GETFD, 0)
	return err == nil && status&unix.O_NONBLOCK != 0 && flags&unix.FD_CLOEXEC != 0
}
