package procfs

import (
	"encoding/binary"
	"net/netip"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	getProcessMemoryInfo = windows.NewLazySystemDLL("kernel32.dll").NewProc("K32GetProcessMemoryInfo")
	getExtendedTCPTable  = windows.NewLazySystemDLL("iphlpapi.dll").NewProc("GetExtendedTcpTable")
)

// Footprint returns the private bytes of a process, in RAM or not.
func Footprint(pid int) (int64, error) {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION|windows.PROCESS_VM_READ, false, uint32(pid))
	if err != nil {
		return 0, os.NewSyscallError("OpenProcess", err)
	}
	defer windows.CloseHandle(process) //nolint:errcheck // opened for reading

	var counters struct { // is a PROCESS_MEMORY_COUNTERS
		_             [2]uint32
		_             [6]uintptr
		pagefileUsage uintptr
		_             uintptr
	}
	if ok, _, err := getProcessMemoryInfo.Call(uintptr(process), uintptr(unsafe.Pointer(&counters)), unsafe.Sizeof(counters)); ok == 0 {
		return 0, os.NewSyscallError("GetProcessMemoryInfo", err)
	}
	return int64(counters.pagefileUsage), nil
}

// A PortHolder is a process that has bound a socket which listens.
type PortHolder struct {
	PID  int
	Addr netip.Addr
}

// PortHolders returns the processes that listen on a port, at any address.
func PortHolders(port int) (holders []PortHolder, _ error) {
	// These describe MIB_TCPROW_OWNER_PID and MIB_TCP6ROW_OWNER_PID, which both end with the pid.
	for _, rows := range []struct{ family, size, addressAt, addressSize, portAt int }{
		{windows.AF_INET, 24, 4, 4, 8}, {windows.AF_INET6, 56, 0, 16, 20},
	} {
		table, err := listenerTable(rows.family)
		if err != nil && rows.family == windows.AF_INET {
			return nil, err
		} else if err != nil {
			break // A machine may lack IPv6.
		}
		count := int(binary.NativeEndian.Uint32(table))
		for row := range slices.Chunk(table[4:][:count*rows.size], rows.size) {
			if int(binary.BigEndian.Uint16(row[rows.portAt:])) == port {
				addr, _ := netip.AddrFromSlice(row[rows.addressAt:][:rows.addressSize])
				holders = append(holders, PortHolder{int(binary.NativeEndian.Uint32(row[rows.size-4:])), addr})
			}
		}
	}
	return holders, nil
}

func listenerTable(family int) ([]byte, error) {
	const ownerPIDListener = 3
	for size := uint32(4 << 10); ; {
		table := make([]byte, size)
		result, _, _ := getExtendedTCPTable.Call(uintptr(unsafe.Pointer(&table[0])), uintptr(unsafe.Pointer(&size)), 0, uintptr(family), ownerPIDListener, 0)
		switch errno := windows.Errno(result); errno {
		case 0:
			return table, nil
		case windows.ERROR_INSUFFICIENT_BUFFER: // size now says how much it takes.
		default:
			return nil, os.NewSyscallError("GetExtendedTcpTable", errno)
		}
	}
}
