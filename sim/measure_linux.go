//go:build !tenure_posix

package sim

import (
	"fmt"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/lifecycle"
)

// measuringRemedy ends the error for a worker that cannot be measured.
const measuringRemedy = "leave that option out, or let this process read the worker's files in /proc"

// measure reads what limit needs. On Linux itself none of it walks the page tables, so its cost does not
// grow with the worker's memory.
func measure(pid int, limit lifecycle.Usage) (r reading, err error) {
	if limit.FDs > 0 {
		n, err := procfs.CountDescriptors(pid)
		if err != nil {
			return r, err
		}
		r[descriptors] = int64(n)
	}
	if limit.Mappings == 0 && limit.Bytes == 0 {
		return r, nil
	}
	all, err := procfs.AllMappings(pid)
	r[mappings] = int64(len(all))
	for _, m := range all {
		if m.Shared {
			r[sharedMapped] += int64(m.End - m.Start)
		}
	}
	if err != nil || limit.Bytes == 0 {
		return r, err
	}
	status, err := procfs.StatusOf(pid)
	if err == nil && status.Anonymous == 0 { // gVisor tells only mapping by mapping.
		var m procfs.Memory
		if m, err = procfs.MemoryOf(pid); err == nil && m.Anonymous == 0 {
			err = fmt.Errorf("the kernel does not say how much memory process %d has", pid)
		}
		status.Anonymous = m.Anonymous
	}
	r[anonymousBytes], r[sharedBytes] = status.Anonymous+status.Swapped, status.Shared
	return r, err
}
