package procfs

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strconv"
)

// A Listener is a TCP socket that is listening.
type Listener struct {
	Target string // of its descriptors
	Addr   netip.Addr
}

// Listeners returns the sockets that listen on a port, at any address.
func Listeners(port int) (sockets []Listener, err error) {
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
			if host, local, _ := bytes.Cut(f[1], []byte(":")); number(local, 16) == uint64(port) {
				var ip []byte
				for word := range slices.Chunk(host, 8) { // each printed as a native integer
					ip = binary.NativeEndian.AppendUint32(ip, uint32(number(word, 16)))
				}
				addr, _ := netip.AddrFromSlice(ip)
				sockets = append(sockets, Listener{"socket:[" + string(f[9]) + "]", addr.Unmap()})
			}
		}
	}
	return sockets, nil
}

// TreeTargets returns the targets of all descriptors of the processes and their
// descendants. It is not complete if some are another user's.
func TreeTargets(roots []int) (targets map[string]bool, complete bool) {
	targets, complete = map[string]bool{}, true
	for _, pid := range Tree(roots) {
		fds, _, err := readNumbers(pathOf(pid, "fd"))
		complete = complete && !errors.Is(err, fs.ErrPermission)
		for _, fd := range fds {
			target, err := os.Readlink(pathOf(pid, "fd/"+strconv.Itoa(fd)))
			targets[target], complete = true, complete && !errors.Is(err, fs.ErrPermission)
		}
	}
	return targets, complete
}
