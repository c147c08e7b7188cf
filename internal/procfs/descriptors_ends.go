//go:build linux || darwin || windows

package procfs

import (
	"net/netip"
	"syscall"
)

// socketEnds holds the local address of a socket, and its peer's. Either may be nil.
type socketEnds [2]syscall.Sockaddr

func (e socketEnds) String() string {
	text := "socket"
	for i, word := range [...]string{" at ", " to "} {
		if name, _ := address(e[i]); name != "" {
			text += word + name
		}
	}
	return text
}

func address(sa syscall.Sockaddr) (name string, port int) {
	switch a := sa.(type) {
	case *syscall.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port)).String(), a.Port
	case *syscall.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr), uint16(a.Port)).String(), a.Port
	case *syscall.SockaddrUnix:
		if a.Name != "@" {
			return a.Name, 0
		}
	}
	return "", 0
}
