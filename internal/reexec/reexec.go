// Package reexec knows how to start this program again, as supervisors and workers
// are started.
package reexec

import (
	"errors"
	"fmt"

	"github.com/tenure/tenure/internal/sys"
)

// Program returns a path that starts this Go program, or why there is none.
func Program() (string, error) {
	path, err := executable()
	if err != nil {
		return "", err
	}
	if library, _ := sys.IsLibrary(); library {
		return "", ErrLibrary
	}
	return path, nil
}

// ErrLibrary says that the executable is some other program, which has loaded this Go code.
var ErrLibrary = fmt.Errorf("%w: this Go code is a library inside another program (c-shared, c-archive or plugin), so it cannot be started again",
	errors.ErrUnsupported)
