package procfs

import (
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/windows"
)

// ownNumbers returns handles among which are all that Identify accepts, in order.
func ownNumbers() ([]int, error) {
	numbers, err := listHandles()
	if errors.Is(err, windows.STATUS_NOT_IMPLEMENTED) || errors.Is(err, windows.STATUS_INVALID_INFO_CLASS) {
		return probeHandles(), nil
	}
	return numbers, os.NewSyscallError("NtQueryInformationProcess", err)
}

// A handleEntry is a PROCESS_HANDLE_TABLE_ENTRY_INFO.
type handleEntry struct {
	handle windows.Handle
	_      [2]uintptr
	_      [4]uint32
}

func listHandles() (numbers []int, _ error) {
	const word = uint32(unsafe.Sizeof(uintptr(0)))
	for words := uint32(2 << 10); ; {
		var needed uint32
		table := make([]uintptr, words) // It begins with the number of entries, and a spare word.
		err := windows.NtQueryInformationProcess(windows.CurrentProcess(), windows.ProcessHandleInformation, unsafe.Pointer(&table[0]), words*word, &needed)
		if errors.Is(err, windows.STATUS_INFO_LENGTH_MISMATCH) && words*word < 1<<30 {
			words = 2 * max(words, needed/word) // More may be opened before the next try.
			continue
		} else if err != nil {
			return nil, err
		}
		for _, e := range unsafe.Slice((*handleEntry)(unsafe.Pointer(&table[2])), table[0]) {
			numbers = append(numbers, int(e.handle))
		}
		slices.Sort(numbers)
		return numbers, nil
	}
}

// highestProbed is the last handle that probeHandles has most recently found open.
var highestProbed atomic.Int64

// probeHandles is for Wine, which has no list of one process's handles. It has one of the whole
// system's, but asking for that while any process is starting crashes its server. Wine gives out the
// lowest free handle, so this tries each in turn, until a long run of them is closed.
func probeHandles() (numbers []int) {
	const step, longRun = 4, 64
	known, highest := int(highestProbed.Load()), 0
	for h := step; h <= max(known, highest)+step*longRun; h += step {
		switch typeOf(windows.Handle(h)) {
		case "":
			continue
		case "File", "Section", "Process", "Job":
			numbers = append(numbers, h)
		}
		highest = h
	}
	highestProbed.Store(int64(highest))
	return numbers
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
		_    [300]uint16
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
