//go:build !tenure_posix

package procfs

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// These make plain system calls: package os would start the runtime's poller,
// and costs several more calls for each file.

func open(path string, flags int) (int, error) {
	for {
		fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|flags, 0)
		if err == nil {
			return fd, nil
		}
		if !errors.Is(err, unix.EINTR) {
			return -1, &fs.PathError{Op: "open", Path: path, Err: err}
		}
	}
}

// drain reads fd to its end, and closes it.
func drain(path string, fd int, read func(int, []byte) (int, error)) ([]byte, error) {
	defer unix.Close(fd) //nolint:errcheck // opened for reading
	var buf []byte
	for {
		buf = slices.Grow(buf, 4<<10)
		n, err := read(fd, buf[len(buf):cap(buf)])
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return nil, &fs.PathError{Op: "read", Path: path, Err: err}
		case n == 0:
			return buf, nil
		default:
			buf = buf[:len(buf)+n]
		}
	}
}

func readFile(path string) ([]byte, error) {
	fd, err := open(path, 0)
	if err != nil {
		return nil, err
	}
	return drain(path, fd, unix.Read)
}

// countLines keeps none of the file, so it works even when the Go heap cannot grow.
func countLines(path string) (lines int, _ error) {
	fd, err := open(path, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd) //nolint:errcheck // opened for reading
	var buf [4 << 10]byte
	for {
		n, err := unix.Read(fd, buf[:])
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return 0, &fs.PathError{Op: "read", Path: path, Err: err}
		case n == 0:
			return lines, nil
		default:
			lines += bytes.Count(buf[:n], []byte("\n"))
		}
	}
}

// readNumbers lists the numeric names in a directory. It also returns the
// descriptor that it read through, which is closed again.
func readNumbers(path string) (numbers []int, used int, err error) {
	fd, err := open(path, unix.O_DIRECTORY)
	if err != nil {
		return nil, -1, err
	}
	buf, err := drain(path, fd, unix.Getdents)
	_, _, names := unix.ParseDirent(buf, -1, nil)
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers, fd, err
}

func groupOf(pid int) int {
	group, err := unix.Getpgid(pid)
	if err != nil {
		return -1
	}
	return group
}

// childless reports whether this process has no child at all. It takes no exit
// status away from anyone.
func childless() bool {
	var info unix.Siginfo
	err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil)
	return errors.Is(err, unix.ECHILD)
}
