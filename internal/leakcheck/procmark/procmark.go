// Package procmark finds the descendants of this process, whoever their parent is by now.
//
// A subreaper could, but it keeps finished grandchildren as zombies, which changes what
// the program sees. So while a Mark is set, the soft value of a resource limit that Linux
// does not enforce holds a number that names this process and that Mark. Every child
// inherits it, and keeps it through exec, setsid and an emptied environment.
package procmark

import "errors"

// ErrNoRoom says that descendants could not be marked.
var ErrNoRoom = errors.New("the limit on file locks (ulimit -x), which would carry their mark, cannot be set high enough")
