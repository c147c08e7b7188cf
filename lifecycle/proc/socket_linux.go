package proc

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"go.uber.org/multierr"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/sys"
)

func listenTCP(port int) (*socket, error) {
	return listen(unix.AF_INET, &unix.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}, "")
}

func listenUnix(path string) (k *socket, err error) {
	file := ""
	if path != "" && !strings.HasPrefix(path, "@") {
		if file, err = filepath.Abs(path); err != nil {
			return nil, err
		}
	}
	k, err = listen(unix.AF_UNIX, &unix.SockaddrUnix{Name: path}, file)
	switch {
	case errors.Is(err, unix.EADDRINUSE):
		err = fmt.Errorf("%s: %w; choose another path, or remove the file if its owner is gone", path, err)
	case errors.Is(err, unix.EINVAL):
		err = fmt.Errorf("%s: %w; a socket's path has at most 107 bytes", path, err)
	case err != nil:
		err = fmt.Errorf("%s: %w", path, err)
	}
	return k, err
}

func listen(family int, address unix.Sockaddr, file string) (_ *socket, err error) {
	var fd int
	if err := sys.Call("socket", func() (err error) {
		fd, err = unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		return err
	}); err != nil {
		return nil, err
	}
	k := &socket{file: os.NewFile(uintptr(fd), "listener")}
	defer func() {
		if err != nil {
			err = multierr.Append(err, k.close())
		}
	}()
	if err := sys.Call("bind", func() error { return unix.Bind(fd, address) }); err != nil {
		return nil, err
	}
	if st := new(unix.Stat_t); file != "" && unix.Lstat(file, st) == nil {
		k.path, k.id = file, sys.IDOf(st)
	}
	if err := sys.Call("listen", func() error { return unix.Listen(fd, unix.SOMAXCONN) }); err != nil {
		return nil, err
	}
	bound, err := unix.Getsockname(fd)
	switch a := bound.(type) {
	case *unix.SockaddrInet4:
		k.addr = &net.TCPAddr{IP: a.Addr[:], Port: a.Port}
	case *unix.SockaddrUnix:
		k.addr = &net.UnixAddr{Net: "unix", Name: a.Name}
	}
	return k, os.NewSyscallError("getsockname", err)
}
