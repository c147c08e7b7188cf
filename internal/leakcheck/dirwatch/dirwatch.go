// Package dirwatch says which names this process has added to a directory that other
// programs use too, such as /dev/shm.
//
// A file does not record who made it, but fanotify(7) does. Since Linux 5.13 it needs no
// privilege, and tells a process which events are its own. Where it is refused, as in
// Docker by default, the directory is listed instead, and each new name is in doubt.
package dirwatch

import "github.com/tenure/tenure/internal/sys"

// A File is an entry of a directory.
type File struct {
	Path  string
	ID    sys.FileID
	Size  int64
	IsDir bool

	// Doubt is nil if this process made it. Otherwise it says why that is not known.
	Doubt error
}
