//go:build linux

package statics

import (
	"debug/elf"
	"io"
	"os"
	"strconv"
	"strings"
)

// sectionsOf returns the code of the C objects in a package's archive, or what it can read of it.
func sectionsOf(archive string) (sections []*section) {
	file, err := os.Open(archive)
	if err != nil {
		return nil
	}
	defer file.Close() //nolint:errcheck // It was opened for reading.

	// Each member has a header of 60 bytes, with its size in decimal, and is padded to an even length.
	var header [60]byte
	for at := int64(len("!<arch>\n")); ; {
		if _, err := file.ReadAt(header[:], at); err != nil {
			return sections
		}
		size, err := strconv.ParseInt(strings.TrimSpace(string(header[48:58])), 10, 64)
		if err != nil || size < 0 {
			return sections
		}
		at += int64(len(header))
		object, err := elf.NewFile(io.NewSectionReader(file, at, size))
		if err == nil { // Go's own objects are not ELF.
			sections = append(sections, codeOf(object)...)
		}
		at += size + size%2
	}
}
