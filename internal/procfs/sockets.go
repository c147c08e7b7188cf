package procfs

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
)

// Listeners returns the TCP sockets that listen on a port, as the targets of
// their descriptors.
func Listeners(port int) (sockets []string, err error) {
	const stateListen = "0A"
	for _, table := range []string{"net/tcp", "net/tcp6"} {
		text, err := readFile(pathOf(Self, table))
		if err != nil && table == "net/tcp" { // a kernel may lack IPv6
			return nil, err
		}
		for line := range bytes.Lines(text) {
			f := bytes.Fields(line)
			if len(f) < 10 || string(f[3]) != stateListen {
				continue
			}
			if _, local, _ := bytes.Cut(f[1], []byte(":")); number(local, 16) == uint64(port) {
				sockets = append(sockets, "socket:["+string(f[9])+"]")
			}
		}
	}
	return sockets, nil
}

// TreeHolds reports whether any of the processes or their descendants has a
// descriptor with one of the targets. It is not sure if some are another user's.
func TreeHolds(roots []int, targets []string) (held, sure bool) {
	sure = true
	for _, pid := range Tree(roots) {
		fds, _, err := readNumbers(pathOf(pid, "fd"))
		sure = sure && !errors.Is(err, fs.ErrPermission)
		for _, fd := range fds {
			target, err := os.Readlink(pathOf(pid, "fd/"+strconv.Itoa(fd)))
			if sure = sure && !errors.Is(err, fs.ErrPermission); slices.Contains(targets, target) {
				return true, true
			}
		}
	}
	return false, sure
}
