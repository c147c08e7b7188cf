package mmap

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/tenure/tenure/internal/sys"
)

// Flush writes changed pages to the file, and waits until they are on disk. It
// does nothing where writes do not reach a file.
func (m *Mapping) Flush() error { return m.onPages("flush", m.sync) }

// FlushRange is [Mapping.Flush] for length bytes from any offset.
func (m *Mapping) FlushRange(offset, length int64) error {
	return m.use("flush", func(data []byte) error {
		if err := checkRange(offset, length, len(data)); err != nil || length == 0 {
			return m.fail("flush", err)
		}
		return m.fail("flush", m.sync(m.pages(int(offset), int(length))))
	})
}

func (m *Mapping) sync(pages []byte) error {
	if !m.writesFile() {
		return nil
	}
	return sys.Sync(pages, m.fd)
}

// Advice tells the kernel how a mapping will be used. None changes its contents.
type Advice int

// The kinds of advice.
const (
	Normal     Advice = iota // no particular pattern
	Sequential               // read far ahead, and drop pages soon after
	Random                   // do not read ahead
	WillNeed                 // start reading it all now
	DontNeed                 // give the pages up for now; ignored by private memory, which has no other copy
)

// Advise passes advice to the kernel.
func (m *Mapping) Advise(advice Advice) error {
	if m.unmade() {
		return errUnmade("advise")
	}
	if advice < Normal || advice > DontNeed {
		return m.fail("advise", fmt.Errorf("there is no advice %d; use one of this package's constants", advice))
	}
	return m.onPages("advise", func(pages []byte) error {
		if advice == DontNeed && m.private {
			return nil
		}
		return sys.Advise(pages, [...]sys.Advice{sys.Normal, sys.Sequential, sys.Random, sys.WillNeed, sys.Discard}[advice])
	})
}

// Lock keeps the mapping's present pages in RAM until [Mapping.Unlock] or Close.
func (m *Mapping) Lock() error {
	return m.onPages("lock", func(pages []byte) error {
		err := sys.Lock(pages)
		if errors.Is(err, syscall.ENOMEM) || errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.EAGAIN) {
			return fmt.Errorf("%w; lock less, or %s", err, sys.Remedy.LockedMemory)
		}
		return err
	})
}

// Unlock undoes [Mapping.Lock].
func (m *Mapping) Unlock() error { return m.onPages("unlock", sys.Unlock) }

func (m *Mapping) onPages(op string, fn func([]byte) error) error {
	return m.use(op, func(data []byte) error {
		if len(data) == 0 {
			return nil
		}
		return m.fail(op, fn(m.pages(0, len(data))))
	})
}
