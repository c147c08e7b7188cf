package procfs

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// targetOf names anything but a socket, and reports false if it has been closed.
func targetOf(fd int, st *unix.Stat_t) (string, bool) {
	// FcntlInt takes the address as a number, which would not follow a stack that moves.
	path := new([unix.PathMax]byte)
	var pinner runtime.Pinner
	pinner.Pin(path)
	defer pinner.Unpin()
	_, err := unix.FcntlInt(uintptr(fd), unix.F_GETPATH, int(uintptr(unsafe.Pointer(path))))
	switch {
	case err == nil:
		return unix.ByteSliceToString(path[:]), true
	case !errors.Is(err, unix.EBADF): // That is the answer for whatever is in no file system.
		return unnamedFile, true
	case st.Mode == unix.S_IFIFO: // A pipe has permissions too.
		return "kqueue", true
	case st.Mode&unix.S_IFMT == unix.S_IFIFO:
		return fmt.Sprintf("pipe:[%d]", st.Ino), true
	}
	return "shared memory", st.Ino == 0
}

// isSystemSocket reports whether the resolver keeps a socket: to its daemon, or to the
// kernel, which it asks for the order of addresses.
func isSystemSocket(fd int) bool {
	switch peer, _ := unix.Getpeername(fd); peer := peer.(type) {
	case *unix.SockaddrCtl:
		netsrc := unix.CtlInfo{}
		copy(netsrc.Name[:], "com.apple.netsrc")
		return unix.IoctlCtlInfo(fd, &netsrc) == nil && netsrc.Id == peer.ID
	case *unix.SockaddrUnix:
		return strings.HasSuffix(peer.Name, "/var/run/mDNSResponder")
	}
	return false
}
