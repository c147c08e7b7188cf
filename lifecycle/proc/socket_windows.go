package proc

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"

	"go.uber.org/multierr"
	"golang.org/x/sys/windows"

	"github.com/tenure/tenure/internal/sys"
)

// listenerVar holds, in a service, the number of its socket's handle.
const listenerVar = "TENURE_LISTEN_HANDLE"

// A socketHandle is no os.File, which would tie the socket to this program's completion
// port, and so keep the service from tying it to its own.
type socketHandle windows.Handle

func (h socketHandle) Close() error {
	return os.NewSyscallError("closesocket", windows.Closesocket(windows.Handle(h)))
}

func listenUnix(string) (*socket, error) {
	return nil, fmt.Errorf("%w: on Windows a service cannot be given a Unix socket; leave out UnixSocket, for loopback TCP", errors.ErrUnsupported)
}

func listenTCP(port int) (*socket, error) {
	var h windows.Handle
	if err := sys.Call("socket", func() (err error) {
		h, err = windows.WSASocket(windows.AF_INET, windows.SOCK_STREAM, windows.IPPROTO_TCP, nil, 0, windows.WSA_FLAG_OVERLAPPED|windows.WSA_FLAG_NO_HANDLE_INHERIT)
		return err
	}); err != nil {
		return nil, err
	}
	k, loopback := &socket{file: socketHandle(h)}, [4]byte{127, 0, 0, 1}
	err := sys.Call("bind", func() error { return windows.Bind(h, &windows.SockaddrInet4{Port: port, Addr: loopback}) })
	if err == nil {
		err = sys.Call("listen", func() error { return windows.Listen(h, windows.SOMAXCONN) })
	}
	var bound windows.Sockaddr
	if err == nil {
		err = sys.Call("getsockname", func() (err error) { bound, err = windows.Getsockname(h); return err })
	}
	if err != nil {
		return nil, multierr.Append(err, k.close())
	}
	k.addr = &net.TCPAddr{IP: loopback[:], Port: bound.(*windows.SockaddrInet4).Port}
	return k, nil
}

// passTo has cmd inherit the socket. No other child of Go's does, since each gets a list of handles.
func (k *socket) passTo(cmd *exec.Cmd) error {
	h, attr := windows.Handle(k.file.(socketHandle)), copyAttr(cmd)
	if attr.NoInheritHandles || attr.ParentProcess != 0 {
		return errors.New("a service inherits its socket; leave out NoInheritHandles and ParentProcess, or use StartOnPort")
	}
	attr.AdditionalInheritedHandles = append(slices.Clip(attr.AdditionalInheritedHandles), syscall.Handle(h))
	cmd.Env = append(cmd.Environ(), listenerVar+"="+strconv.FormatUint(uint64(h), 10))
	return sys.Call("SetHandleInformation", func() error {
		return windows.SetHandleInformation(h, windows.HANDLE_FLAG_INHERIT, windows.HANDLE_FLAG_INHERIT)
	})
}

// passedSocket returns the socket that this process has been given. A descendant of a service may
// have the variable without the handle, whose number then means something else.
func passedSocket() (handle uintptr, passed bool) {
	const acceptsConnections = 0x2 // This is SO_ACCEPTCONN.
	n, err := strconv.ParseUint(os.Getenv(listenerVar), 10, 32)
	if err != nil {
		return 0, false
	}
	listens, err := windows.GetsockoptInt(windows.Handle(n), windows.SOL_SOCKET, acceptsConnections)
	return uintptr(n), err == nil && listens != 0
}
