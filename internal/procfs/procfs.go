// Package procfs reads the kernel's own account of a process from /proc.
package procfs

import (
	"bytes"
	"strconv"
)

// Self stands for the calling process wherever a pid is asked for.
const Self = 0

func pathOf(pid int, file string) string {
	if pid == Self {
		return "/proc/self/" + file
	}
	return "/proc/" + strconv.Itoa(pid) + "/" + file
}

// cutField splits off the first space-separated field.
func cutField(line []byte) (field, rest []byte) {
	field, rest, _ = bytes.Cut(bytes.TrimLeft(line, " \t"), []byte(" "))
	return field, rest
}

func number(field []byte, base int) uint64 {
	n, _ := strconv.ParseUint(string(bytes.TrimSpace(field)), base, 64) // the kernel wrote it
	return n
}

// keyed returns the number on the line that starts with key, in bytes if the
// line gives it in kB.
func keyed(text []byte, key string) (n int64, ok bool) {
	for line := range bytes.Lines(text) {
		if rest, found := bytes.CutPrefix(line, []byte(key)); found {
			value, unit := cutField(rest)
			if n = int64(number(value, 10)); bytes.HasPrefix(unit, []byte("kB")) {
				n <<= 10
			}
			return n, true
		}
	}
	return 0, false
}
