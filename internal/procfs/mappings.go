package procfs

import (
	"bytes"
	"cmp"
	"errors"
	"strconv"

	"github.com/tenure/tenure/internal/sys"
)

// A Mapping is a range of addresses.
type Mapping struct {
	Start, End uintptr
	File       sys.FileID // as stat gives it, except on file systems that make up their devices
	Path       string

	Readable, Writable, Executable, Shared bool
}

// Mappings lists the mappings of a process, in order of address. It leaves out
// private anonymous memory, which merges with its neighbours and so has no
// identity.
func Mappings(pid int) ([]Mapping, error) { return readMappings(pid, false) }

// AllMappings is like Mappings, but leaves nothing out.
func AllMappings(pid int) ([]Mapping, error) { return readMappings(pid, true) }

func readMappings(pid int, anonymous bool) ([]Mapping, error) {
	text, err := readFile(pathOf(pid, "maps"))
	return parseMappings(text, anonymous), err
}

func parseMappings(text []byte, anonymous bool) []Mapping {
	// The list never grows, so that a search for pointers can clear the only copy of these addresses.
	list := make([]Mapping, 0, bytes.Count(text, []byte("\n")))
	for line := range bytes.Lines(text) {
		span, line := cutField(line)
		perms, line := cutField(line)
		_, line = cutField(line)
		dev, line := cutField(line)
		inode, line := cutField(line)
		if !anonymous && string(dev) == "00:00" || len(perms) < 4 {
			continue
		}
		start, end, _ := bytes.Cut(span, []byte("-"))
		major, minor, _ := bytes.Cut(dev, []byte(":"))
		list = append(list, Mapping{
			Start:      uintptr(number(start, 16)),
			End:        uintptr(number(end, 16)),
			File:       sys.FileID{Dev: device(number(major, 16), number(minor, 16)), Ino: number(inode, 10)},
			Path:       string(bytes.TrimSuffix(bytes.TrimLeft(line, " "), []byte("\n"))),
			Shared:     perms[3] == 's',
			Readable:   perms[0] == 'r',
			Writable:   perms[1] == 'w',
			Executable: perms[2] == 'x',
		})
	}
	return list
}

// HeapStart returns where the memory that sbrk gives this process begins.
func HeapStart() (uintptr, error) {
	const field = 47 - 3 // The manual counts from one, and two come before the name's end.
	text, err := readFile(pathOf(Self, "stat"))
	fields := bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:])
	if len(fields) <= field {
		return 0, cmp.Or(err, errors.ErrUnsupported)
	}
	return uintptr(number(fields[field], 10)), nil
}

// StackPointer returns that of a thread of this process, if it is asleep.
func StackPointer(tid int) (sp uintptr, asleep bool) {
	text, _ := readFile(pathOf(Self, "task/"+strconv.Itoa(tid)+"/syscall")) // It may have ended.
	fields := bytes.Fields(text)
	if len(fields) < 3 {
		return 0, false
	}
	return uintptr(number(fields[len(fields)-2], 0)), true
}

// device encodes the numbers of a device as Linux does for stat.
func device(major, minor uint64) uint64 {
	return major&0xfff<<8 | major&^0xfff<<32 | minor&0xff | minor&^0xff<<12
}

// CountMappings returns how many mappings of any kind a process has, which is what
// vm.max_map_count limits.
func CountMappings(pid int) (int, error) {
	return countLines(pathOf(pid, "maps"))
}
