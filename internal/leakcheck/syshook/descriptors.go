package syshook

import (
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/sys"
)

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
