package procfs

import (
	"bytes"

	"github.com/tenure/tenure/internal/sys"
)

// A Mapping is a range of addresses backed by a file, a memfd, or shared
// anonymous memory.
type Mapping struct {
	Start, End uintptr
	File       sys.FileID // as stat gives it, except on file systems that make up their devices
	Path       string
	Shared     bool
	Executable bool
}

// Mappings lists the mappings of a process, in order of address. It leaves out
// private anonymous memory, which merges with its neighbours and so has no
// identity.
func Mappings(pid int) ([]Mapping, error) {
	text, err := readFile(pathOf(pid, "maps"))
	var list []Mapping
	for line := range bytes.Lines(text) {
		span, line := cutField(line)
		perms, line := cutField(line)
		_, line = cutField(line)
		dev, line := cutField(line)
		inode, line := cutField(line)
		if string(dev) == "00:00" || len(perms) < 4 {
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
			Executable: perms[2] == 'x',
		})
	}
	return list, err
}

// device encodes the numbers of a device as Linux does for stat.
func device(major, minor uint64) uint64 {
	return major&0xfff<<8 | major&^0xfff<<32 | minor&0xff | minor&^0xff<<12
}

// CountMappings returns how many mappings of any kind a process has, which is what
// vm.max_map_count limits.
func CountMappings(pid int) (int, error) {
	text, err := readFile(pathOf(pid, "maps"))
	return bytes.Count(text, []byte("\n")), err
}
