//go:build darwin || (linux && tenure_posix)

package procfs

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/sys"
)

// ownNumbers returns numbers among which are those of all open descriptors, in order.
func ownNumbers() ([]int, error) {
	names, err := namesIn("/dev/fd")
	if errors.Is(err, unix.EMFILE) {
		return everyNumber(), nil
	}
	var numbers []int
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// namesIn is not os.ReadDir, which on macOS would call lstat for each entry of /dev/fd, and
// fail at the first kqueue.
func namesIn(path string) ([]string, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close() //nolint:errcheck // It was opened for reading.
	return dir.Readdirnames(0)
}

// Identify describes a descriptor of this process. It reports false if that is closed, or is
// one that the system's libraries keep for life.
func Identify(fd int) (Descriptor, bool) {
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil { // On macOS it also refuses semaphores and network policies.
		return Descriptor{}, false
	}
	d := Descriptor{FD: fd, File: sys.FileID{Dev: uint64(st.Dev), Ino: st.Ino}} //nolint:unconvert,nolintlint // It is an int32 on macOS.
	if st.Mode&unix.S_IFMT != unix.S_IFSOCK {
		var ok bool
		d.Target, ok = targetOf(fd, &st)
		return d, ok
	}
	ends := endsOf(fd)
	if _, isLocal := ends[0].(*syscall.SockaddrUnix); isLocal {
		d.Target = fmt.Sprintf("socket:[%d]", st.Ino)
	} else {
		d = internetSocket(fd, ends)
	}
	return d, !isSystemSocket(fd)
}

// Process reports false, since no descriptor stands for a process here.
func (Descriptor) Process() (pid int, ok bool) { return 0, false }
