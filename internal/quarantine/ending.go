package quarantine

import (
	"sync"
	"sync/atomic"

	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/plain"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/internal/unexported"
)

// An Ending says what a range was and how it ended, in the words of the sentence "that address was
// in Path, which was Verb by By". A range with the zero Ending faults without an explanation.
type Ending struct{ Path, Verb, By string }

// EndedBy returns the Ending of a resource that the calls in a stack have ended.
func EndedBy(path, verb string, by origin.Stack) Ending { return Ending{path, verb, callersOf(by)} }

// A stack is worded ahead of the fault, because a crashing program cannot allocate.
var worded sync.Map // It maps an origin.Stack to a string.

func callersOf(stack origin.Stack) string {
	text, ok := worded.Load(stack)
	if !ok {
		text, _ = worded.LoadOrStore(stack, plain.Text(stack.Callers()))
	}
	return text.(string)
}

// An Owner lets a release find the Ending of its own entry. The release may run on another
// goroutine before the constructor has that entry, but then nobody has been given a slice.
type Owner struct{ entry atomic.Value }

// Set takes a *lifecycle.Ref or a *lifecycle.Scope, or the Ending of memory that has no entry.
func (o *Owner) Set(entry any) { o.entry.Store(entry) }

// Ending is called by the release. It is zero unless tracing is on.
func (o *Owner) Ending() Ending {
	entry := o.entry.Load()
	if entry == nil || !tracing.Enabled() {
		return Ending{}
	}
	if e, ok := entry.(Ending); ok {
		return e
	}
	path, by := unexported.Closer(entry)
	return EndedBy(path, "closed", origin.Stack(by))
}
