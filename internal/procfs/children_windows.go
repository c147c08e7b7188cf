package procfs

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Stat gives the parent, name and start of a process. Windows has no zombies, so one that has exited is an error.
func Stat(pid int) (Process, error) {
	pid = cmp.Or(pid, os.Getpid())
	h, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION|windows.SYNCHRONIZE, false, uint32(pid))
	if err != nil {
		return Process{}, os.NewSyscallError("OpenProcess", err)
	}
	defer windows.CloseHandle(h) //nolint:errcheck // opened for reading

	var basics windows.PROCESS_BASIC_INFORMATION
	var created, unused windows.Filetime
	err = errors.Join(
		windows.NtQueryInformationProcess(h, windows.ProcessBasicInformation, unsafe.Pointer(&basics), uint32(unsafe.Sizeof(basics)), nil),
		windows.GetProcessTimes(h, &created, &unused, &unused, &unused))
	if event, _ := windows.WaitForSingleObject(h, 0); event != uint32(windows.WAIT_TIMEOUT) {
		return Process{}, os.ErrProcessDone
	}
	return Process{PID: pid, Parent: int(basics.InheritedFromUniqueProcessId), Name: programOf(h), State: 'R', Started: uint64(created.Nanoseconds())}, err
}

func programOf(process windows.Handle) string {
	path := make([]uint16, windows.MAX_LONG_PATH)
	length := uint32(len(path))
	if windows.QueryFullProcessImageName(process, 0, &path[0], &length) != nil {
		return "a program"
	}
	return filepath.Base(windows.UTF16ToString(path[:length]))
}

// NewChildLister returns a lister for one walk.
func NewChildLister() ChildLister {
	byParent := sync.OnceValues(readParentage)
	return func(pid int) (list []Process, _ error) {
		parent, err := Stat(pid)
		if err != nil {
			return nil, err
		}
		children, err := byParent()
		for _, child := range children[parent.PID] {
			// An orphan keeps the number of its parent, which may have gone to another since.
			if p, err := Stat(child); err == nil && p.Parent == parent.PID && p.Started >= parent.Started {
				list = append(list, p)
			}
		}
		return list, err
	}
}

// readParentage returns the pids of all processes, under those of their parents.
func readParentage() (map[int][]int, error) {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return nil, os.NewSyscallError("CreateToolhelp32Snapshot", err)
	}
	defer windows.CloseHandle(snapshot) //nolint:errcheck // opened for reading

	children := map[int][]int{}
	entry := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err = windows.Process32First(snapshot, &entry); err == nil; err = windows.Process32Next(snapshot, &entry) {
		parent := int(entry.ParentProcessID)
		children[parent] = append(children[parent], int(entry.ProcessID))
	}
	if errors.Is(err, windows.ERROR_NO_MORE_FILES) {
		return children, nil
	}
	return children, os.NewSyscallError("Process32Next", err)
}
