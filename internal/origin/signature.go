package origin

import "github.com/tenure/tenure/internal/goroutine"

// A Signature says who made a thing that is no entry, such as a bare descriptor. The zero
// Signature is nobody's.
type Signature struct {
	Maker
	Stack Stack
	// Starter is the stack that started the goroutine.
	Starter Stack
}

// Sign returns the Signature of its caller. It allocates only for a stack that is new.
func Sign(starter []uintptr) Signature {
	self, creator := goroutine.Lineage()
	return Signature{Maker{Now(), goroutine.CurrentLabel(), uint32(self), uint32(creator)}, Here(), StackOf(starter)}
}

// Known reports whether s is anybody's.
func (s Signature) Known() bool { return s.Stack != 0 }

// Goroutines returns the numbers of the goroutine that signed, and of its creator.
func (s Signature) Goroutines() (self, creator uint64) { return uint64(s.goroutine), uint64(s.creator) }

// TestName returns the name of the test or subtest that signed, or "".
func (s Signature) TestName() string {
	if l := lineageOf(s.label); l != nil {
		return l.name
	}
	return ""
}

// Signed returns the test of whether a thing is this test's doing, as Blames does for an entry.
func (id *Test) Signed(since Stamp) func(Signature) bool {
	if id.isCommands {
		return func(s Signature) bool {
			return lineageOf(s.label).within(id.lineage) || s.goroutine == id.goroutine || s.creator == id.goroutine ||
				s.Stamp > since && id.IsOwn(s.Stack.Frames())
		}
	}
	blames := id.Blames(nil, since)
	return func(s Signature) bool { return blames(&Record{Maker: s.Maker, Stack: s.Stack}) }
}
