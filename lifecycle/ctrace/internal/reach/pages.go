//go:build linux

package reach

import (
	"encoding/binary"
	"os"

	"golang.org/x/sys/unix"
)

// A pageMap asks the kernel which pages are in memory or in swap.
type pageMap struct {
	fd     int
	opened bool
	buf    []byte
}

func (m *pageMap) close() {
	if m.opened && m.fd >= 0 {
		_ = unix.Close(m.fd) // It was only read.
	}
}

// eachTouched calls fn with the parts of a span that may hold anything but zeros. Where the
// kernel does not say, that is all of it.
//
//go:norace
func (m *pageMap) eachTouched(in Span, fn func(Span)) {
	const entrySize, presentOrSwapped = 8, 3 << 62
	if !m.opened {
		m.fd, _ = unix.Open("/proc/self/pagemap", unix.O_RDONLY|unix.O_CLOEXEC, 0)
		m.opened, m.buf = true, make([]byte, 32<<10)
	}
	size := uintptr(os.Getpagesize())
	run := Span{in.Start, in.Start}
	for page, last := in.Start/size, (in.End-1)/size; page <= last; {
		n, err := unix.Pread(m.fd, m.buf[:min(uintptr(len(m.buf)), (last+1-page)*entrySize)], int64(page)*entrySize)
		if err != nil || n < entrySize {
			run.End = in.End
			break
		}
		for entries := m.buf[:n]; len(entries) >= entrySize; entries, page = entries[entrySize:], page+1 {
			run.End = min((page+1)*size, in.End)
			if binary.NativeEndian.Uint64(entries)&presentOrSwapped == 0 {
				if run.Start < page*size {
					fn(Span{run.Start, page * size})
				}
				run.Start = run.End
			}
		}
	}
	fn(run)
}

func (m *pageMap) isTouched(address uintptr) (touched bool) {
	m.eachTouched(Span{address, address + wordSize}, func(part Span) { touched = touched || part.Start < part.End })
	return touched
}
