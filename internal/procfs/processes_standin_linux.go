//go:build tenure_posix

package procfs

import (
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// These stand in for the calls of processes_darwin.go, and tell no more than those do.

func describeProcess(pid int) (Process, error) {
	p, err := readStat(pid, os.ReadFile)
	if p.State == 'Z' && !p.Dead() {
		p.State = 'R' // Only its first thread has ended.
	}
	p.Session, p.Threads = 0, 0
	return p, err
}

func processTable() ([]Process, error) { return readTable(func(int) bool { return true }) }

func groupTable(group int) ([]Process, error) {
	return readTable(func(pid int) bool { id, err := syscall.Getpgid(pid); return err == nil && id == group })
}

func readTable(keep func(pid int) bool) (list []Process, _ error) {
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && keep(pid) {
			if p, err := describeProcess(pid); err == nil { // Otherwise it has just gone.
				list = append(list, p)
			}
		}
	}
	return list, err
}

// Footprint returns the bytes that the kernel charges to a process, in RAM or swapped.
func Footprint(pid int) (int64, error) {
	text, err := os.ReadFile(pathOf(pid, "status"))
	resident, _ := keyed(text, "RssAnon:")
	swapped, _ := keyed(text, "VmSwap:")
	return resident + swapped, err
}

// OpenFiles counts the descriptors of a process.
func OpenFiles(pid int) (int, error) {
	entries, err := os.ReadDir(pathOf(pid, "fd"))
	return len(entries), err
}

// ListenersOf returns the sockets with which some processes listen on a port. Those of another
// user cannot be seen. It gives only loopback and unspecified addresses.
func ListenersOf(pids []int, port int) (sockets []Listener) {
	listening := map[string]netip.Addr{}
	for table, loopback := range map[string]string{"net/tcp": "127.0.0.1", "net/tcp6": "::1"} {
		text, _ := os.ReadFile(pathOf(Self, table)) // A kernel may lack IPv6.
		for line := range strings.Lines(string(text)) {
			if f := strings.Fields(line); len(f) >= 10 && f[3] == "0A" && strings.HasSuffix(f[1], fmt.Sprintf(":%04X", port)) {
				addr := netip.MustParseAddr(loopback)
				if strings.HasPrefix(strings.TrimLeft(f[1], "0"), ":") {
					addr = netip.IPv4Unspecified()
				}
				listening["socket:["+f[9]+"]"] = addr
			}
		}
	}
	for _, pid := range pids {
		entries, _ := os.ReadDir(pathOf(pid, "fd")) // It may have ended.
		for _, entry := range entries {
			target, _ := os.Readlink(pathOf(pid, "fd/"+entry.Name()))
			if addr, listens := listening[target]; listens {
				sockets = append(sockets, Listener{target, addr})
			}
		}
	}
	return sockets
}
