//go:build linux || darwin

package proc

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"go.uber.org/multierr"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/sys"
)

func listenTCP(port int) (*socket, error) {
	return listen(unix.AF_INET, &unix.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}, "")
}

func listenUnix(path string) (k *socket, err error) {
	if err := checkSocketPath(path); err != nil {
		return nil, err
	}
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
		err = fmt.Errorf("%s: %w; a socket's path has at most %d bytes", path, err, longestSocketPath)
	case err != nil:
		err = fmt.Errorf("%s: %w", path, err)
	}
	return k, err
}

func listen(family int, address unix.Sockaddr, file string) (_ *socket, err error) {
	var fd int
	if err := sys.Call("socket", func() (err error) {
		fd, err = newSocket(family)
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

// passTo gives cmd the socket, and has a shell set LISTEN_PID, which only the new process itself can know.
func (k *socket) passTo(cmd *exec.Cmd) error {
	if cmd.Err != nil {
		return cmd.Err
	}
	path := cmd.Path
	if !filepath.IsAbs(path) {
		path = "./" + path
	}
	if cmd.SysProcAttr == nil {
		// The shell would start, and only then find it missing.
		located := path
		if cmd.Dir != "" && !filepath.IsAbs(path) {
			located = cmd.Dir + "/" + path
		}
		if _, err := exec.LookPath(located); err != nil {
			return err
		}
	}
	args := []string{"sh", "-c", `export LISTEN_PID=$$; exec "$0" "$@"`, path}
	cmd.Path, cmd.Args = "/bin/sh", append(args, cmd.Args[min(len(cmd.Args), 1):]...)
	cmd.Env = append(cmd.Environ(), "LISTEN_FDS=1", "LISTEN_FDNAMES=service")
	cmd.ExtraFiles = append([]*os.File{k.file.(*os.File)}, cmd.ExtraFiles...)
	return nil
}

// passedSocket returns the socket that this process has been given.
func passedSocket() (fd uintptr, passed bool) {
	count, _ := strconv.Atoi(strings.TrimSpace(os.Getenv("LISTEN_FDS")))
	return 3, count > 0 && os.Getenv("LISTEN_PID") == strconv.Itoa(os.Getpid())
}
