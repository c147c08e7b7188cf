package mmap

import (
	"errors"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/layout"
	"github.com/tenure/tenure/internal/sys"
)

// An Option configures a mapping.
type Option interface{ apply(*config) }

type option func(*config)

func (f option) apply(c *config) { f(c) }

type config struct {
	writable, private, sparse, prefault bool

	ranged         bool
	offset, length int64

	growable bool
	max      int64
}

// Writable lets the program change the file through the mapping. Mappings from
// [Create] and [Anonymous] always are.
func Writable() Option { return option(func(c *config) { c.writable = true }) }

// CopyOnWrite makes the mapping writable, but keeps the changes private: the
// file never sees them, and need only be readable.
func CopyOnWrite() Option { return option(func(c *config) { c.writable, c.private = true, true }) }

// Range maps only length bytes of an existing file, from any offset. A range
// that goes past the end of the file is an error.
func Range(offset, length int64) Option {
	return option(func(c *config) { c.ranged, c.offset, c.length = true, offset, length })
}

// Sparse takes no space until it is written, for programs that size large and
// touch little. The price is that a shortage comes late: as [ErrFault] for a
// file, and from the OOM killer for anonymous memory. Windows has no such killer: it
// counts all of anonymous memory at once, and refuses what it could not give.
func Sparse() Option { return option(func(c *config) { c.sparse = true }) }

// Prefault brings every page in at once, so that later accesses do not stall.
func Prefault() Option { return option(func(c *config) { c.prefault = true }) }

// Growable sets aside addresses for max bytes, so that [Mapping.Grow] never has
// to move anything. A growable mapping of a file holds a descriptor, through
// which it extends the file. On Windows only [Anonymous] memory can grow, and for a
// file the error matches [errors.ErrUnsupported].
func Growable(max int64) Option { return option(func(c *config) { c.growable, c.max = true, max }) }

func (c *config) parse(opts []Option) error {
	for _, opt := range opts {
		if opt != nil {
			opt.apply(c)
		}
	}
	return multierr.Combine(
		layout.CheckAmount("offset of the range", c.offset),
		layout.CheckSize("length of the range", c.length),
		layout.CheckSize("size given to Growable", c.max),
	)
}

// parseNew is parse for memory that does not exist yet.
func (c *config) parseNew(size int64, opts []Option) error {
	c.writable = true
	if err := c.parse(opts); err != nil {
		return err
	}
	if c.ranged || c.private {
		return errors.New("options Range and CopyOnWrite are for files that exist; use Open or Map")
	}
	return layout.CheckSize("size", size)
}

func (c *config) access() sys.Access {
	if c.writable {
		return sys.ReadWrite
	}
	return sys.Read
}

// writesFile reports whether writes reach the file.
func (c *config) writesFile() bool { return c.writable && !c.private }

// keepsFile reports whether a mapping of a file holds a descriptor.
func (c *config) keepsFile() bool { return c.growable || sys.SyncNeedsFile && c.writesFile() }
