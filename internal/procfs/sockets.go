package procfs

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"net/netip"
	"slices"
)

// A Listener is a TCP socket that is listening.
type Listener struct {
	Target string // of its descriptors
	Addr   netip.Addr
}

// tcpStates has the kernel's names for the states of a socket, by number.
var tcpStates = [...]string{
	1: "ESTABLISHED", "SYN_SENT", "SYN_RECV", "FIN_WAIT1", "FIN_WAIT2", "TIME_WAIT",
	"CLOSE", "CLOSE_WAIT", "LAST_ACK", "LISTEN", "CLOSING",
}

// eachTCP calls fn with each TCP socket in the network namespace of a process.
func eachTCP(pid int, fn func(target, state string, local []byte)) error {
	for _, table := range []string{"net/tcp", "net/tcp6"} {
		text, err := readFile(pathOf(pid, table))
		if err != nil && table == "net/tcp" { // A kernel may lack IPv6.
			return err
		}
		parseTCP(text, fn)
	}
	return nil
}

func parseTCP(text []byte, fn func(target, state string, local []byte)) {
	for line := range bytes.Lines(text) {
		f := bytes.Fields(line)
		if len(f) < 10 {
			continue
		}
		if state := number(f[3], 16); state > 0 && state < uint64(len(tcpStates)) {
			fn("socket:["+string(f[9])+"]", tcpStates[state], f[1])
		}
	}
}

// parseEndpoint reads an address and a port. The kernel prints each word of the address as a native integer.
func parseEndpoint(text []byte) netip.AddrPort {
	host, port, _ := bytes.Cut(text, []byte(":"))
	var ip []byte
	for word := range slices.Chunk(host, 8) {
		ip = binary.NativeEndian.AppendUint32(ip, uint32(number(word, 16)))
	}
	addr, _ := netip.AddrFromSlice(ip)
	return netip.AddrPortFrom(addr.Unmap(), uint16(number(port, 16)))
}

// Listeners returns the sockets that listen on a port, at any address.
func Listeners(port int) (sockets []Listener, err error) {
	err = eachTCP(Self, func(target, state string, local []byte) {
		if state != "LISTEN" {
			return
		}
		if at := parseEndpoint(local); int(at.Port()) == port {
			sockets = append(sockets, Listener{target, at.Addr()})
		}
	})
	return sockets, err
}

// TCPStates maps the target of each TCP socket in the network namespace of a process to its
// state, such as "CLOSE_WAIT". The kernel lists none that was never connected or has been reset.
func TCPStates(pid int) (map[string]string, error) {
	states := map[string]string{}
	err := eachTCP(pid, func(target, state string, _ []byte) { states[target] = state })
	return states, err
}

// TreeTargets returns the targets of all descriptors of the processes and their
// descendants. It is not complete if some are another user's.
func TreeTargets(roots []int) (targets map[string]bool, complete bool) {
	targets, complete = map[string]bool{}, true
	for _, pid := range Tree(roots) {
		err := EachTarget(pid, func(_ int, target string) { targets[target] = true })
		complete = complete && !errors.Is(err, fs.ErrPermission)
	}
	return targets, complete
}
