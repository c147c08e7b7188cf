package syshook

import (
	"sync"

	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/procfs"
)

// A Forgotten is a descriptor or a mapping that the program dropped, and that a finalizer
// has released. Without this record, a collection would hide the leak.
type Forgotten[T any] struct {
	origin.Signature
	Was   T
	Count int // is more than one if it stands for later ones from the same stack
}

// A forgottenList keeps so many from each stack, and only counts the rest.
type forgottenList[T any] struct {
	mu      sync.Mutex
	list    []Forgotten[T]
	byStack map[origin.Stack]struct{ kept, latest int } //nolint:unused,nolintlint // Only Linux adds to it.
}

func (f *forgottenList[T]) since(stamp origin.Stamp) (made []Forgotten[T]) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, one := range f.list {
		if one.Stamp > stamp {
			made = append(made, one)
		}
	}
	return made
}

// A NamedDescriptor has the description that it had while it was open.
type NamedDescriptor struct {
	procfs.Descriptor
	Name string
}

var (
	forgottenDescriptors forgottenList[NamedDescriptor]
	forgottenMappings    forgottenList[procfs.Mapping]
)

// ForgottenDescriptors returns those that were opened after a stamp.
func ForgottenDescriptors(since origin.Stamp) []Forgotten[NamedDescriptor] {
	return forgottenDescriptors.since(since)
}

// ForgottenMappings returns those that were made after a stamp.
func ForgottenMappings(since origin.Stamp) []Forgotten[procfs.Mapping] {
	return forgottenMappings.since(since)
}
