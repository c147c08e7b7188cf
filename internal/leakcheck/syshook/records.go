package syshook

import (
	"slices"
	"sync"

	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/sys"
)

// A table maps what has been made to its maker.
type table[K comparable, V any] struct {
	mu    sync.Mutex
	byKey map[K]V
}

func (t *table[K, V]) get(key K) V {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byKey[key]
}

func (t *table[K, V]) put(key K, value V) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byKey == nil {
		t.byKey = map[K]V{}
	}
	t.byKey[key] = value
}

func (t *table[K, V]) take(key K) V {
	t.mu.Lock()
	defer t.mu.Unlock()
	value := t.byKey[key]
	delete(t.byKey, key)
	return value
}

var (
	segments table[int, origin.Signature]
	handles  table[uintptr, origin.Signature]
)

// Segment returns the maker of a System V segment.
func Segment(id int) origin.Signature { return segments.get(id) }

// Handle returns the maker of a cgo.Handle.
func Handle(h uintptr) origin.Signature { return handles.get(h) }

// HandleChanged is the hook of cgo.NewHandle and Handle.Delete.
func HandleChanged(h uintptr, live bool) {
	if live {
		handles.put(h, sign())
	} else {
		handles.take(h)
	}
}

// An Opening is how a descriptor came to be.
type Opening struct {
	origin.Signature
	// Guessed says that the call may have returned an ordinary number, as most ioctls do.
	Guessed bool
	// Placed says that the call named the number, as dup2 does.
	Placed bool

	file sys.FileID
	// mayBeCollected says that it is no fault if a finalizer closes the descriptor.
	mayBeCollected bool
}

var openings table[int, Opening]

// Descriptor returns the opening of a descriptor, unless C has closed it since and its
// number has gone to another file.
func Descriptor(fd int, file sys.FileID) Opening {
	if o := openings.get(fd); o.file == file {
		return o
	}
	return Opening{}
}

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

// A place is a name in a directory.
type place struct {
	dir  sys.FileID
	name string
}

var (
	watchedDirs table[sys.FileID, bool]
	names       table[place, origin.Signature]
)

// WatchDir has the makers of the names in a directory recorded from now on.
func WatchDir(dir string) {
	if id, ok := dirID(dir); ok {
		watchedDirs.put(id, true)
	}
}

// Name returns the maker of a name in a directory that is watched.
func Name(dir, name string) origin.Signature {
	id, _ := dirID(dir)
	return names.get(place{id, name})
}
