package syshook

import (
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/sys"
)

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
