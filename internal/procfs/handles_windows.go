package procfs

import (
	"errors"
	"os"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"
)

// leakable lists the types of object whose handles count as descriptors. Go's runtime and the
// system's libraries make events, threads, timers, keys and ports when they first need them,
// and keep them for life.
var leakable = []string{"File", "Section", "Process", "Job"}

// ownNumbers returns handles among which are all those of the leakable types, in order.
func ownNumbers() (numbers []int, _ error) {
	each := func(h windows.Handle, typeIndex uint16) {
		if name, known := typeNames.Load(typeIndex); !known || slices.Contains(leakable, name.(string)) {
			numbers = append(numbers, int(h))
		}
	}
	err := listProcessHandles(each)
	if err != nil { // Wine has only the list of the whole system, which on Windows takes far longer.
		err = listSystemHandles(each)
	}
	slices.Sort(numbers)
	return numbers, os.NewSyscallError("NtQuerySystemInformation", err)
}

func listProcessHandles(each func(windows.Handle, uint16)) error {
	entries, err := queryTable[struct { // PROCESS_HANDLE_TABLE_ENTRY_INFO
		handle             windows.Handle
		_, _               uintptr
		_, typeIndex, _, _ uint32
	}](func(buffer unsafe.Pointer, size uint32, needed *uint32) error {
		return windows.NtQueryInformationProcess(windows.CurrentProcess(), windows.ProcessHandleInformation, buffer, size, needed)
	})
	for _, e := range entries {
		each(e.handle, uint16(e.typeIndex))
	}
	return err
}

func listSystemHandles(each func(windows.Handle, uint16)) error {
	entries, err := queryTable[struct { // SYSTEM_HANDLE_TABLE_ENTRY_INFO_EX
		_, pid       uintptr
		handle       windows.Handle
		_            uint32
		_, typeIndex uint16
		_, _         uint32
	}](func(buffer unsafe.Pointer, size uint32, needed *uint32) error {
		return windows.NtQuerySystemInformation(windows.SystemExtendedHandleInformation, buffer, size, needed)
	})
	self := uintptr(os.Getpid())
	for _, e := range entries {
		if e.pid == self {
			each(e.handle, e.typeIndex)
		}
	}
	return err
}

// queryTable returns the entries of an answer that begins with their number and a spare word.
func queryTable[Entry any](query func(buffer unsafe.Pointer, size uint32, needed *uint32) error) ([]Entry, error) {
	const word = uint32(unsafe.Sizeof(uintptr(0)))
	for size := uint32(32 << 10); ; {
		var needed uint32
		table := make([]uintptr, size/word)
		switch err := query(unsafe.Pointer(&table[0]), size/word*word, &needed); {
		case err == nil:
			return unsafe.Slice((*Entry)(unsafe.Pointer(&table[2])), table[0]), nil
		case !errors.Is(err, windows.STATUS_INFO_LENGTH_MISMATCH) || size >= 1<<30:
			return nil, err
		}
		size = max(2*size, needed+needed/4) // More may be opened before the next try.
	}
}

var (
	ntdll                        = windows.NewLazySystemDLL("ntdll.dll")
	ntQueryObject                = ntdll.NewProc("NtQueryObject")
	ntQueryVolumeInformationFile = ntdll.NewProc("NtQueryVolumeInformationFile")
)

// These are the classes of NtQueryObject.
const (
	objectBasicInformation = iota
	objectNameInformation
	objectTypeInformation
)

func queryObject[T any](h windows.Handle, class uintptr) (_ *T, ok bool) {
	info := new(T)
	status, _, _ := ntQueryObject.Call(uintptr(h), class, uintptr(unsafe.Pointer(info)), unsafe.Sizeof(*info), 0)
	return info, status == 0
}

// typeNames maps the index of each type that has been seen to its name.
var typeNames sync.Map

// typeOf returns "" for a handle that is closed.
func typeOf(h windows.Handle) string {
	info, ok := queryObject[struct { // OBJECT_TYPE_INFORMATION
		name  windows.NTUnicodeString
		_     [18]uint32
		_, _  bool
		index uint8
		_     [256]byte // This has room for the other fields, and then the text of the name.
	}](h, objectTypeInformation)
	if !ok {
		return ""
	}
	name := info.name.String()
	if info.index != 0 {
		typeNames.LoadOrStore(uint16(info.index), name)
	}
	return name
}

// objectName returns "" for an object that has none. For a file it may block.
func objectName(h windows.Handle) string {
	info, ok := queryObject[struct {
		name windows.NTUnicodeString
		_    [1024]uint16
	}](h, objectNameInformation)
	if !ok {
		return ""
	}
	return info.name.String()
}

// isDuplex reports whether a handle may both read and write.
func isDuplex(h windows.Handle) bool {
	const both = windows.FILE_READ_DATA | windows.FILE_WRITE_DATA
	info, ok := queryObject[struct { // PUBLIC_OBJECT_BASIC_INFORMATION
		_, access uint32
		_         [12]uint32
	}](h, objectBasicInformation)
	return ok && info.access&both == both
}

func isNullDevice(h windows.Handle) bool {
	const fileFsDeviceInformation, fileDeviceNull = 4, 0x15
	var block windows.IO_STATUS_BLOCK
	var info struct{ deviceType, _ uint32 }
	status, _, _ := ntQueryVolumeInformationFile.Call(
		uintptr(h), uintptr(unsafe.Pointer(&block)), uintptr(unsafe.Pointer(&info)), unsafe.Sizeof(info), fileFsDeviceInformation)
	return status == 0 && info.deviceType == fileDeviceNull
}
