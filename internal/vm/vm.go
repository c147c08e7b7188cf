// Package vm takes address space for mmap, arena and shm. They return it through package quarantine.
package vm

import (
	"errors"
	"syscall"

	_ "github.com/tenure/tenure/internal/libc" // so that MPI hears of every page that goes
	"github.com/tenure/tenure/internal/quarantine"
	"github.com/tenure/tenure/internal/sys"
)

// Map is sys.Map, but a length of zero maps nothing and succeeds.
func Map(fd int, offset int64, length int, access sys.Access, mode sys.Mode) ([]byte, error) {
	if length == 0 {
		return []byte{}, nil
	}
	mem, err := sys.Map(fd, offset, length, access, mode)
	// A debugging aid must not be why the address space ran out.
	if errors.Is(err, syscall.ENOMEM) && quarantine.Empty() {
		return sys.Map(fd, offset, length, access, mode)
	}
	return mem, err
}
