package syshook

import (
	"slices"
	"sync"

	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/procfs"
)

// A Mapping is one that Go code has made.
type Mapping struct {
	origin.Signature
	procfs.Mapping      // has the addresses, the file and its path
	Private        bool // and anonymous, so that /proc cannot tell it from its neighbours
}

var mappings struct {
	sync.Mutex
	list []Mapping // is in order of address
}

// Mappings lists them in order of address.
func Mappings() []Mapping {
	mappings.Lock()
	defer mappings.Unlock()
	return slices.Clone(mappings.list)
}
