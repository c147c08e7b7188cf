package vm

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/units"
)

// Extend grows a file from one size to another. Unless sparse is set, it
// reserves the space, so that a shortage is an error here and not a SIGBUS on
// the first write. On error the file may be longer than it was.
func Extend(fd int, from, to int64, sparse bool) error {
	if sparse {
		return sys.Truncate(fd, to)
	}
	free, inMemory, err := sys.Available(fd)
	if err != nil {
		return err
	}
	// Finding this out from fallocate would fill the disk for everyone first.
	if free >= 0 && to-from > free {
		return fmt.Errorf("%w: %s is more than the %s that is free", syscall.ENOSPC, units.Bytes(to-from), units.Bytes(free))
	}
	if inMemory {
		err = AllocateMemory(fd, from, to)
	} else {
		err = sys.Allocate(fd, from, to-from)
	}
	if !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	zeros := make([]byte, min(to-from, 1<<20))
	for ; from < to; from += int64(len(zeros)) {
		if err := sys.WriteAt(fd, zeros[:min(to-from, int64(len(zeros)))], from); err != nil {
			return err
		}
	}
	return nil
}

// Mappable describes the file fd, or says why it cannot be mapped.
func Mappable(fd int) (sys.Stat, error) {
	st, err := sys.Fstat(fd)
	switch {
	case err != nil:
		return st, err
	case st.Type == fs.ModeDir:
		return st, fmt.Errorf("%w; name a file inside it", syscall.EISDIR)
	case st.Type != 0:
		return st, errors.New("is a pipe, socket or device, not a regular file; read it as a stream instead")
	case st.Size > 0 || !sys.HasSyntheticFiles:
		return st, nil
	}
	// A file in /proc claims to be empty. Unlike a read, a trial mapping tells
	// the two apart without consuming anything.
	probe, err := sys.Map(fd, 0, sys.PageSize, sys.Read, sys.Private)
	if err != nil {
		return st, Explain(err)
	}
	return st, sys.Unmap(probe)
}

// Explain adds the remedy to an error from mapping a file.
func Explain(err error) error {
	switch {
	case errors.Is(err, syscall.ENODEV), errors.Is(err, syscall.EIO):
		return fmt.Errorf("%w; files such as those in /proc and /sys are made on demand and cannot be mapped, so use os.ReadFile", err)
	case errors.Is(err, syscall.EACCES):
		return fmt.Errorf("%w; open the file for reading, and for writing too, without O_APPEND, if the mapping is writable", err)
	}
	return err
}
