//go:build darwin || (linux && tenure_posix)

package sim

import (
	"errors"
	"fmt"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/lifecycle"
)

// measuringRemedy ends the error for a worker that cannot be measured.
const measuringRemedy = "limit only FDs and Bytes, or leave that option out"

// measure reads what limit needs. The worker's footprint counts as anonymous.
func measure(pid int, limit lifecycle.Usage) (r reading, err error) {
	if limit.Mappings > 0 {
		return r, fmt.Errorf("%w: only Linux counts the mappings of a process", errors.ErrUnsupported)
	}
	if limit.FDs > 0 {
		n, err := procfs.OpenFiles(pid)
		if err != nil {
			return r, err
		}
		r[descriptors] = int64(n)
	}
	if limit.Bytes > 0 {
		r[anonymousBytes], err = procfs.Footprint(pid)
	}
	return r, err
}
