package shm

import "errors"

// An Option configures an array.
type Option interface{ apply(*config) }

type option func(*config)

func (f option) apply(c *config) { f(c) }

type config struct {
	label, member    string
	sparse, readOnly bool
	store            *Store
	unreserved       bool // says that Load will reserve the pages as it fills them
	stored           bool
}

// Sparse makes a new array take no space until it is written, for programs that
// size large and touch little. The price is that a shortage comes late, as a
// fault or from the OOM killer. On Windows only a file can be sparse: memory is
// counted at once, and refused if it could not be given.
func Sparse() Option { return option(func(c *config) { c.sparse = true }) }

// ReadOnly opens, attaches or hands on an existing array without the right to
// write it. It guards against mistakes, not against a hostile process.
func ReadOnly() Option { return option(func(c *config) { c.readOnly = true }) }

// Name sets the array's name in paths and reports. The default is that of its
// file or segment, or "array".
func Name(name string) Option { return option(func(c *config) { c.label = name }) }

// Member has [Load] read the array of that name from an .npz archive. It is needed only if
// there are several.
func Member(name string) Option { return option(func(c *config) { c.member = name }) }

// In has [NewArray] or [Load] draw the array from st. The array depends on st, so closing
// the store closes it first.
func In(st *Store) Option { return option(func(c *config) { c.store, c.stored = st, true }) }

func newConfig(label string, opts []Option) config {
	c := config{label: label}
	for _, opt := range opts {
		if opt != nil {
			opt.apply(&c)
		}
	}
	return c
}

// validate checks the options of an array that has a segment of its own.
func (c *config) validate(creating bool) error {
	switch {
	case c.stored:
		return errors.New("option In is for Load and NewArray alone; leave it out")
	case creating && c.readOnly:
		return errors.New("a new array that is ReadOnly could never be filled; give that option where it is opened or handed on")
	}
	return c.refuseMember()
}

func (c *config) refuseMember() error {
	if c.member != "" {
		return errors.New("option Member is for Load alone; leave it out")
	}
	return nil
}
