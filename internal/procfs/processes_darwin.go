package procfs

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

func describeProcess(pid int) (Process, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if errors.Is(err, unix.EIO) { // The kernel's answer was empty.
		err = unix.ESRCH
	}
	if err != nil {
		return Process{}, os.NewSyscallError("sysctl", err)
	}
	return processOf(info), nil
}

func processTable() ([]Process, error) { return readTable("kern.proc.all") }

func groupTable(group int) ([]Process, error) { return readTable("kern.proc.pgrp", group) }

func readTable(name string, args ...int) ([]Process, error) {
	table, err := unix.SysctlKinfoProcSlice(name, args...)
	list := make([]Process, len(table))
	for i := range table {
		list[i] = processOf(&table[i])
	}
	return list, os.NewSyscallError("sysctl", err)
}

func processOf(info *unix.KinfoProc) Process {
	const states = "?RRSTZ" // by the numbers of <sys/proc.h>
	p := Process{
		PID: int(info.Proc.P_pid), Parent: int(info.Eproc.Ppid), Group: int(info.Eproc.Pgid),
		Name: unix.ByteSliceToString(info.Proc.P_comm[:]), State: states[0], Started: uint64(info.Proc.P_starttime.Nano()),
	}
	if n := int(info.Proc.P_stat); n > 0 && n < len(states) {
		p.State = states[n]
	}
	return p
}

// These are the calls behind libproc's proc_pidinfo, proc_pidfdinfo and proc_pid_rusage.
const pidInfo, pidFDInfo, pidUsage = 2, 3, 9

// procInfo fills buf, and returns how many bytes the kernel has, or has written.
func procInfo[T any](call, pid, flavor, arg int, buf []T) (int, error) {
	size := uintptr(len(buf)) * unsafe.Sizeof(*new(T))
	//nolint:staticcheck // Package unix has no wrapper.
	n, _, errno := unix.Syscall6(unix.SYS_PROC_INFO, uintptr(call), uintptr(pid), uintptr(flavor), uintptr(arg), uintptr(unsafe.Pointer(unsafe.SliceData(buf))), size)
	if errno != 0 {
		return 0, os.NewSyscallError("proc_info", errno)
	}
	return int(int32(n)), nil
}

// Footprint returns the bytes that the kernel charges to a process, in RAM or compressed.
func Footprint(pid int) (int64, error) {
	const version, physicalFootprint = 0, 9
	var usage [12]int64 // is a struct rusage_info_v0
	_, err := procInfo(pidUsage, pid, version, 0, usage[:])
	return usage[physicalFootprint], err
}

// A descriptorInfo is a struct proc_fdinfo.
type descriptorInfo struct{ fd, kind int32 }

func descriptorInfos(pid int) ([]descriptorInfo, error) {
	const listFDs, each = 1, int(unsafe.Sizeof(descriptorInfo{}))
	size, err := procInfo[descriptorInfo](pidInfo, pid, listFDs, 0, nil) // with room to spare
	if err != nil {
		return nil, err
	}
	list := make([]descriptorInfo, size/each)
	size, err = procInfo(pidInfo, pid, listFDs, 0, list)
	return list[:size/each], err
}

// OpenFiles counts the descriptors of a process.
func OpenFiles(pid int) (int, error) {
	list, err := descriptorInfos(pid)
	return len(list), err
}

// ListenersOf returns the sockets with which some processes listen on a port. Those of another
// user cannot be seen.
func ListenersOf(pids []int, port int) (sockets []Listener) {
	const socketKind, socketInfo = 2, 3
	info := make([]byte, 2<<10) // has room for a struct socket_fdinfo
	for _, pid := range pids {
		list, _ := descriptorInfos(pid) // It may have ended.
		for _, d := range list {
			if d.kind != socketKind {
				continue
			}
			if _, err := procInfo(pidFDInfo, pid, socketInfo, int(d.fd), info); err != nil {
				continue // It has been closed.
			}
			if l, listens := parseListener(info, port); listens {
				sockets = append(sockets, l)
			}
		}
	}
	return sockets
}

// parseListener reads a struct socket_fdinfo of <sys/proc_info.h>.
func parseListener(info []byte, port int) (l Listener, listens bool) {
	const identityAt, kindAt, portAt, versionsAt, addressAt, stateAt = 160, 256, 268, 288, 312, 344
	const tcp, listening, ipv6 = 2, 1, 2
	word := func(at int) uint32 { return binary.NativeEndian.Uint32(info[at:]) }
	if word(kindAt) != tcp || word(stateAt) != listening || int(binary.BigEndian.Uint16(info[portAt:])) != port {
		return l, false
	}
	address := info[addressAt:][:16]
	if info[versionsAt]&ipv6 == 0 {
		address = address[12:]
	}
	l.Addr, _ = netip.AddrFromSlice(address)
	l.Target = "socket:[" + strconv.FormatUint(binary.NativeEndian.Uint64(info[identityAt:]), 10) + "]"
	return l, true
}
