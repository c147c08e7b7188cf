package lifecycle

import (
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/wait"
)

// An outcome gathers what went wrong in a close, from any goroutine, until
// somebody takes it.
type outcome struct {
	mu        sync.Mutex
	errs      []error
	recovered any      // is the first panic
	postponed []Handle // were left to another close

	hasDeadline bool        // says that this is a Shutdown, which reports a wait in its error
	complete    atomic.Bool // says that nothing more will be added
	warned      atomic.Bool // says that a wait has been reported on stderr
}

func (o *outcome) add(err error) { o.merge(nil, err) }

// unwound records a panic, or a Goexit if recovered is nil.
func (o *outcome) unwound(path string, recovered any) {
	o.merge(recovered, errs.Op("close", path, unwindError(recovered)))
}

func (o *outcome) merge(recovered any, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.errs = append(o.errs, multierr.Errors(err)...)
	if o.recovered == nil {
		o.recovered = recovered
	}
}

func (o *outcome) notePostponed(h Handle) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.postponed = append(o.postponed, h)
}

// take empties o of its errors and its panic.
func (o *outcome) take() (recovered any, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	recovered, err = o.recovered, multierr.Combine(o.errs...)
	o.recovered, o.errs = nil, nil
	return recovered, err
}

// report ends a call of Close: it raises the first panic again, or returns the
// errors. It first appends those to *into, if there is one.
func (o *outcome) report(into *error) error {
	if t := wait.CurrentThread(); t != nil {
		// The blocker may only be an earlier call on this thread, which whoever
		// sent this call is free to wait for.
		o.mu.Lock()
		for _, h := range o.postponed {
			t.Later(h.Close)
		}
		o.postponed = nil
		o.mu.Unlock()
	}
	recovered, err := o.take()
	if into != nil {
		*into = multierr.Append(*into, err)
	}
	if recovered != nil {
		panic(recovered)
	}
	return err
}

func (o *outcome) exhausted() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.complete.Load() && len(o.errs) == 0
}

// leaveUnreported leaves o for whoever next closes s.
func (s *scope) leaveUnreported(o *outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	x := s.extras()
	x.unreported = append(slices.DeleteFunc(x.unreported, (*outcome).exhausted), o)
}

// takeUnreported takes over what was left with e, if that is a scope.
func (c *closer) takeUnreported(e *entry) {
	if e.kind != kindScope {
		return
	}
	s := e.asScope()
	s.mu.Lock()
	var left []*outcome
	if s.more != nil {
		left = slices.Clone(s.more.unreported)
	}
	s.mu.Unlock()
	for _, o := range left {
		if o != c.out {
			c.outcome().merge(o.take())
		}
	}
}
