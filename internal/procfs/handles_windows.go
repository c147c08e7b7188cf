package procfs

import (
	"errors"
	"os"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"
)

// ownNumbers returns the handles of files, sections, processes and jobs, in order. Those of
// other types do not count as descriptors: Go's runtime and the system's libraries make events,
// threads, timers, keys and ports when they first need them, and keep them for life.
func ownNumbers() (numbers []int, _ error) {
	types, err := leakableTypes()
	if err != nil {
		return nil, err
	}
	err = listHandles(func(h windows.Handle, typeIndex uint16) {
		if slices.Contains(types, typeIndex) {
			numbers = append(numbers, int(h))
		}
	})
	slices.Sort(numbers)
	return numbers, err
}

// leakableTypes learns the indices of those types, which differ between versions of Windows,
// from one object of each.
var leakableTypes = sync.OnceValues(func() (types []uint16, _ error) {
	file, fileErr := windows.Open(os.DevNull, windows.O_RDONLY|windows.O_CLOEXEC, 0)
	section, sectionErr := windows.CreateFileMapping(windows.InvalidHandle, nil, windows.PAGE_READONLY, 0, 1, nil)
	process, processErr := windows.OpenProcess(windows.SYNCHRONIZE, false, windows.GetCurrentProcessId())
	job, jobErr := windows.CreateJobObject(nil, nil)
	err := listHandles(func(h windows.Handle, typeIndex uint16) {
		if h == file || h == section || h == process || h == job {
			types = append(types, typeIndex)
			_ = windows.CloseHandle(h) // It was never used.
		}
	})
	return types, errors.Join(fileErr, sectionErr, processErr, jobErr, err)
})

func listHandles(each func(h windows.Handle, typeIndex uint16)) error {
	if listProcessHandles(each) == nil {
		return nil
	}
	// Wine has only the list of the whole system, which on Windows takes far longer.
	return os.NewSyscallError("NtQuerySystemInformation", listSystemHandles(each))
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

// typeOf returns "" for a handle that is closed.
func typeOf(h windows.Handle) string { return queryText(h, objectTypeInformation) }

// objectName returns "" for an object that has none. For a file it may block.
func objectName(h windows.Handle) string { return queryText(h, objectNameInformation) }

// queryText returns the string that the answer of a class begins with.
func queryText(h windows.Handle, class uintptr) string {
	info, ok := queryObject[struct {
		name windows.NTUnicodeString
		_    [512]uint16
	}](h, class)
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
