package sys

import (
	"errors"
	"math/bits"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

const (
	// SyncNeedsFile says that Sync reaches the disk only through a descriptor of the file.
	SyncNeedsFile = true
	// GrowsInPlace says that a mapping may reach past the end of its file, and follows the file as it grows.
	GrowsInPlace = false

	// granularity divides the address of every allocation, and the offset of every view.
	granularity = 64 << 10
)

var protections = [...]uint32{NoAccess: windows.PAGE_NOACCESS, Read: windows.PAGE_READONLY, ReadWrite: windows.PAGE_READWRITE}

func addressOf(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

func bytesAt(address uintptr, length int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(nil, address)), length)
}

// private holds, by its base, how many bytes of each private allocation have not been unmapped. Windows
// frees the addresses of an allocation only all at once, so they stay reserved until that is none.
var private = struct {
	sync.Mutex
	left map[uintptr]int
}{left: map[uintptr]int{}}

// A region is a MEMORY_BASIC_INFORMATION. That of package windows has a field that only 64-bit
// programs get, in what is padding here, and so misplaces the last four in a 32-bit one.
type region struct {
	_, allocationBase uintptr
	_                 uint32
	size              uintptr
	state, _, kind    uint32
}

// regionAt describes the run of like pages that b begins with.
func regionAt(b []byte) (region, error) {
	var room windows.MemoryBasicInformation
	err := windows.VirtualQuery(addressOf(b), &room, unsafe.Sizeof(region{}))
	return *(*region)(unsafe.Pointer(&room)), err
}

// allocationOf returns the base of the allocation that b is in, and whether that is private rather than a view.
func allocationOf(b []byte) (base uintptr, isPrivate bool, err error) {
	const memPrivate = 0x20000
	r, err := regionAt(b)
	return r.allocationBase, r.kind == memPrivate, err
}

// allocate makes private memory, at an address unless that is zero. If it has access, it is committed.
func allocate(op string, at uintptr, length int, access Access) ([]byte, error) {
	var kind uint32 = windows.MEM_RESERVE
	if access != NoAccess {
		kind |= windows.MEM_COMMIT
	}
	var base uintptr
	err := call(op, func() (err error) {
		base, err = windows.VirtualAlloc(at, uintptr(length), kind, protections[access])
		return err
	})
	if err != nil {
		return nil, err
	}
	private.Lock()
	defer private.Unlock()
	private.left[base] = RoundUp(length)
	return bytesAt(base, length), nil
}

// Map maps length bytes of a file or a section, or anonymous memory if fd is negative. Only anonymous
// memory may have NoAccess. Windows never overcommits.
func Map(fd int, offset int64, length int, access Access, mode Mode) ([]byte, error) {
	if fd < 0 {
		return allocate("VirtualAlloc", 0, length, access)
	}
	var protection, rights uint32 = windows.PAGE_READONLY, windows.FILE_MAP_READ
	if access == ReadWrite && mode == Shared {
		protection, rights = windows.PAGE_READWRITE, windows.FILE_MAP_WRITE
	} else if access == ReadWrite {
		protection, rights = windows.PAGE_WRITECOPY, windows.FILE_MAP_COPY
	}
	if !isFile(fd) {
		return mapView("MapViewOfFile", fd, offset, length, rights)
	}
	section, err := newHandle("CreateFileMapping", func() (windows.Handle, error) {
		return windows.CreateFileMapping(windows.Handle(fd), nil, protection, 0, 0, nil)
	})
	if err != nil {
		return nil, err
	}
	defer windows.CloseHandle(windows.Handle(section)) //nolint:errcheck // The view keeps the section.
	return mapView("MapViewOfFile", section, offset, length, rights)
}

// isFile tells a file from a section, which is all that can be mapped directly. Wine's GetFileType cannot.
func isFile(fd int) bool {
	view, err := windows.MapViewOfFile(windows.Handle(fd), windows.FILE_MAP_READ, 0, 0, 1)
	if err == nil {
		_ = windows.UnmapViewOfFile(view) // It was never touched.
	}
	return errors.Is(err, windows.ERROR_INVALID_HANDLE)
}

func mapView(op string, section int, offset int64, length int, rights uint32) ([]byte, error) {
	lead := int(offset % granularity)
	offset -= int64(lead)
	var base uintptr
	err := call(op, func() (err error) {
		base, err = windows.MapViewOfFile(windows.Handle(section), rights, uint32(offset>>32), uint32(offset), uintptr(lead+length))
		return err
	})
	if err != nil {
		return nil, err
	}
	return bytesAt(base+uintptr(lead), length), nil
}

// MapSpare is a writable Map that the caller can do without. fd is a section whose range is committed, or negative.
func MapSpare(fd int, offset int64, length int) ([]byte, error) {
	if fd >= 0 {
		return mapView("MapViewOfFile (quarantine)", fd, offset, length, windows.FILE_MAP_WRITE)
	}
	if bits.UintSize == 32 { // Each page that the caller leaves behind would keep the addresses of a whole allocation.
		return nil, syscall.ENOMEM
	}
	return allocate("VirtualAlloc (quarantine)", 0, length, ReadWrite)
}

// Unmap removes a whole view, or whole pages of anonymous memory.
func Unmap(b []byte) error { return released(unmap(b)) }

// UnmapSpare is Unmap for addresses that hold no memory, so that a failure is nobody's concern.
func UnmapSpare(b []byte) { _, _ = unmap(b) }

func unmap(b []byte) (op string, err error) {
	base, isPrivate, err := allocationOf(b)
	if err != nil {
		return "VirtualQuery", err
	}
	if !isPrivate {
		return "UnmapViewOfFile", windows.UnmapViewOfFile(base)
	}
	// The lock is kept throughout, or the last part might free the addresses while another was still being decommitted.
	private.Lock()
	defer private.Unlock()
	if private.left[base] -= RoundUp(len(b)); private.left[base] > 0 {
		return "VirtualFree", decommit(b)
	}
	delete(private.left, base)
	return "VirtualFree", windows.VirtualFree(base, 0, windows.MEM_RELEASE)
}

func decommit(b []byte) error {
	return windows.VirtualFree(addressOf(b), uintptr(len(b)), windows.MEM_DECOMMIT)
}

// Blank replaces a mapping with addresses that fault and hold nothing. A view cannot be replaced in
// one step, so another thread may take its addresses meanwhile. The error then matches ErrUnmapped.
func Blank(b []byte) error {
	base, isPrivate, err := allocationOf(b)
	if err != nil {
		return err
	}
	if isPrivate {
		return call("VirtualFree (quarantine)", func() error { return decommit(b) })
	}
	if err := call("UnmapViewOfFile (quarantine)", func() error { return windows.UnmapViewOfFile(base) }); err != nil {
		return err
	}
	lead := int(addressOf(b) - base)
	blank, err := allocate("VirtualAlloc (quarantine)", base, lead+len(b), NoAccess)
	if err != nil {
		return errors.Join(ErrUnmapped, err)
	}
	if lead > 0 {
		UnmapSpare(blank[:lead])
	}
	return nil
}

func protect(b []byte, access Access) error {
	var old uint32
	return windows.VirtualProtect(addressOf(b), uintptr(len(b)), protections[access], &old)
}

// Shut makes whole pages of a writable mapping fault. They keep their contents.
func Shut(b []byte) error {
	return call("VirtualProtect (quarantine)", func() error { return protect(b, NoAccess) })
}

// Unshut undoes Shut.
func Unshut(b []byte) error { return released("VirtualProtect (quarantine)", protect(b, ReadWrite)) }

// Protect changes the access to whole pages. Anonymous ones that were mapped with NoAccess are committed.
func Protect(b []byte, access Access) error {
	if _, isPrivate, _ := allocationOf(b); isPrivate { // If that has failed, so will the next call.
		return commit(b, access)
	}
	return call("VirtualProtect", func() error { return protect(b, access) })
}

// Commit has the system promise all the pages of a part of NewUncommittedMemory, or none of them.
func Commit(b []byte) error { return commit(b, ReadWrite) }

func commit(b []byte, access Access) error {
	return call("VirtualAlloc (MEM_COMMIT)", func() error {
		_, err := windows.VirtualAlloc(addressOf(b), uintptr(len(b)), windows.MEM_COMMIT, protections[access])
		return err
	})
}

// Sync writes changed pages to their file, and waits until they are on disk. fd is negative, or a section, if they have no file.
func Sync(b []byte, fd int) error {
	if fd < 0 || !isFile(fd) {
		return nil
	}
	if err := call("FlushViewOfFile", func() error { return windows.FlushViewOfFile(addressOf(b), uintptr(len(b))) }); err != nil {
		return err
	}
	return Fsync(fd)
}

// Advise gives the system a hint, of which Windows takes only WillNeed. The two Populate hints and Collapse fail with EINVAL.
func Advise(b []byte, advice Advice) error {
	if advice > Discard {
		return syscall.EINVAL
	}
	if advice == WillNeed {
		entry := [2]uintptr{addressOf(b), uintptr(len(b))} // This is a WIN32_MEMORY_RANGE_ENTRY.
		// It fails if there is no memory to spare for a hint.
		_, _, _ = prefetchVirtualMemory.Call(uintptr(windows.CurrentProcess()), 1, uintptr(unsafe.Pointer(&entry)), 0)
	}
	return nil
}

// Lock keeps pages in memory.
func Lock(b []byte) error {
	return call("VirtualLock", func() error { return windows.VirtualLock(addressOf(b), uintptr(len(b))) })
}

// Unlock undoes Lock.
func Unlock(b []byte) error {
	err := call("VirtualUnlock", func() error { return windows.VirtualUnlock(addressOf(b), uintptr(len(b))) })
	if errors.Is(err, windows.ERROR_NOT_LOCKED) {
		return nil
	}
	return err
}

// Absent returns how many bytes of some whole pages AvailableMemory does not count yet. That is none,
// since they are committed when they are mapped.
func Absent([]byte) int64 { return 0 }

// AddressSpaceLimit reports that there is no such limit here.
func AddressSpaceLimit() (bytes int64, limited bool) { return 0, false }

// AvailableMemory returns how much more memory this process can commit, if the system says.
func AvailableMemory() (bytes int64, known bool) {
	var status struct { // This is a MEMORYSTATUSEX.
		length, _      uint32
		_              [3]uint64
		availableBytes uint64 // This is ullAvailPageFile.
		_              [3]uint64
	}
	status.length = uint32(unsafe.Sizeof(status))
	ok, _, _ := globalMemoryStatusEx.Call(uintptr(unsafe.Pointer(&status)))
	return int64(status.availableBytes), uint32(ok) != 0
}
