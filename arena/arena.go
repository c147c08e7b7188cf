// Package arena allocates by bumping a pointer through memory that lies off the
// Go heap, and takes it all back at once.
//
// The memory is zeroed and aligned, and never moves, so C may keep pointers to
// it. The collector does not look inside it, so types that hold Go pointers are
// refused. It is valid until [Arena.Reset], [Arena.Close], or an [Arena.Rewind]
// past it.
//
// While tracing is on, as it is in tests, touching it after that faults. Rewind
// cannot guard the page that its mark is in. In a hot loop, the first 256 calls
// are guarded (fewer if they rewind over 200 MiB in all), and then only some,
// until the loop slows down. With tracing off nothing guards it.
//
// It works on Linux, macOS and Windows. Elsewhere it compiles, and allocation
// returns [errors.ErrUnsupported].
package arena

import (
	"errors"
	"sync"
	"sync/atomic"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/layout"
	"github.com/tenure/tenure/internal/quarantine"
	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/lifecycle"
)

// An Arena hands out memory. It is for one goroutine at a time, apart from
// Close, which may come from any: the arena's own state stays sound, and the
// next allocation gets [lifecycle.ErrClosed].
//
// Make one with [New]. A nil or zero Arena holds nothing: using it is an error that
// matches [io/fs.ErrInvalid], its Scope is nil, and closing it does nothing.
type Arena struct {
	// Only the allocating goroutine touches these fields.
	base       unsafe.Pointer // The current chunk starts here.
	used, size uintptr        // These count bytes of the current chunk.
	handed     int64          // So many bytes are handed out, without their padding.
	vetted     [4]any         // Each is a nil *T, for a T lately found free of pointers.
	nextVetted int
	marks      []position
	serial     uint64
	widest     int // It is the largest alignment asked for, which a chunk keeps when the guard moves it.
	pace       pace

	closed atomic.Bool
	home   *lifecycle.Scope // It owns memory and scope, and closes scope first.
	memory lifecycle.Handle
	owner  quarantine.Owner
	keep   int64

	// mu guards the fields below against a Close from another goroutine.
	mu      sync.Mutex
	scope   *lifecycle.Scope // It is made when first asked for.
	chunks  []chunk
	mapped  int64 // It is the total size of the chunks.
	current int   // Chunks before this index are full, and those after it idle and zeroed.
}

// An Option configures an arena.
type Option interface{ apply(*config) }

type option func(*config)

func (f option) apply(c *config) { f(c) }

type config struct {
	name string
	keep int64
}

// Keep sets how many bytes the arena keeps for reuse when memory is taken back,
// so that a steady loop makes no system call. The default is 64 MiB.
func Keep(bytes int64) Option { return option(func(c *config) { c.keep = bytes }) }

// Name sets the arena's name in paths and reports. The default is "arena".
func Name(name string) Option { return option(func(c *config) { c.name = name }) }

// New returns an empty arena that belongs to s. As it grows, the memory that it
// maps counts against the limits of s.
func New(s *lifecycle.Scope, opts ...Option) (*Arena, error) {
	c := config{name: "arena", keep: 64 << 20}
	for _, opt := range opts {
		if opt != nil {
			opt.apply(&c)
		}
	}
	a := &Arena{keep: c.keep, current: -1}
	_, err := s.Build(c.name, func(home *lifecycle.Scope) (err error) {
		a.home = home
		a.owner.Set(home)
		if err := layout.CheckAmount("size given to Keep", c.keep); err != nil {
			return a.fail("make", err)
		}
		a.memory, err = home.Defer("memory", a.release)
		return err
	})
	if err != nil {
		return nil, err
	}
	return a, nil
}

// unmade reports whether a is nil, or did not come from New.
func (a *Arena) unmade() bool { return a == nil || a.home == nil }

func errUnmade(op string) error { return errs.Unmade(op, "arena", "arena.New") }

func (a *Arena) fail(op string, err error) error {
	if err == nil {
		return nil // A steady loop must not pay for building the path.
	}
	if err == lifecycle.ErrClosed { //nolint:errorlint // One that is wrapped says more already.
		err = unexported.ClosedError(a.home)
	}
	return errs.Op(op, a.home.Path(), err)
}

// Scope returns the scope for resources that live as long as the current
// allocations. It closes before their memory is taken back, so its releases may
// still read them. After a Reset there is a new one; after Close, a closed one.
func (a *Arena) Scope() *lifecycle.Scope {
	if a.unmade() {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.scope == nil {
		// The arena is what a leak report should name, not this part of it.
		a.scope = a.home.Child("allocations", lifecycle.Permanent())
	}
	return a.scope
}

func (a *Arena) madeScope() *lifecycle.Scope {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.scope
}

// Usage returns the bytes handed out, plus what [Arena.Scope] owns. It is zero
// after Reset and Close. Pages kept for reuse show only in the owner's Usage.
func (a *Arena) Usage() lifecycle.Usage {
	if a.unmade() {
		return lifecycle.Usage{}
	}
	u := a.madeScope().Usage()
	if !a.closed.Load() {
		u.Bytes += a.handed
	}
	return u
}

// Reset closes [Arena.Scope], then takes all memory back, even if a release
// fails or panics. The arena is then as good as new.
func (a *Arena) Reset() (err error) {
	if a.unmade() {
		return errUnmade("reset")
	}
	scope := a.madeScope()
	defer func() {
		if scope.Usage().Resources > 0 {
			// Close has left the job to the release that we are inside.
			err = a.fail("reset", errors.New("called from a release in the arena's own scope, whose other entries still need the memory; reset it afterwards"))
			return
		}
		a.marks = a.marks[:0]
		a.mu.Lock()
		defer a.mu.Unlock()
		a.scope = nil
		err = multierr.Append(err, a.fail("reset", a.retreatTo(position{}, "reset")))
	}()
	return scope.Close()
}

// Close closes [Arena.Scope], then returns all memory to the kernel.
func (a *Arena) Close() error { return a.Handle().Close() }

// Handle returns the handle of the arena's entry in its scope.
func (a *Arena) Handle() lifecycle.Handle {
	if a.unmade() {
		return lifecycle.Handle{}
	}
	return a.home.Handle()
}
