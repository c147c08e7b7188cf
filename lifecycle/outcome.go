package lifecycle

import (
	"slices"
	"sync"

	"go.uber.org/multierr"
)

// An outcome gathers what went wrong in a close, from any goroutine, until
// somebody takes it.
type outcome struct {
	mu        sync.Mutex
	errs      []error
	recovered any  // the first panic
	complete  bool // nothing more will be added
}

func (o *outcome) add(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.errs = append(o.errs, err)
}

// unwound records a panic, or a Goexit if recovered is nil.
func (o *outcome) unwound(path string, recovered any) {
	o.merge(recovered, opError("close", path, unwindError(recovered)))
}

func (o *outcome) merge(recovered any, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.errs = append(o.errs, multierr.Errors(err)...)
	if o.recovered == nil {
		o.recovered = recovered
	}
}

// take empties o, which may be nil.
func (o *outcome) take() (recovered any, err error) {
	if o == nil {
		return nil, nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	recovered, err = o.recovered, multierr.Combine(o.errs...)
	o.recovered, o.errs = nil, nil
	return recovered, err
}

func (o *outcome) markComplete() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.complete = true
}

func (o *outcome) exhausted() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.complete && len(o.errs) == 0
}

// bequeath leaves o for whoever next closes s.
func (s *Scope) bequeath(o *outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	x := s.extras()
	x.unreported = append(slices.DeleteFunc(x.unreported, (*outcome).exhausted), o)
}

// collect takes over what was bequeathed to s.
func (c *closer) collect(s *Scope) {
	s.mu.Lock()
	var left []*outcome
	if s.rare != nil {
		left = slices.Clone(s.rare.unreported)
	}
	s.mu.Unlock()
	for _, o := range left {
		if o != c.out {
			c.outcome().merge(o.take())
		}
	}
}
