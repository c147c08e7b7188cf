//go:build darwin || (linux && tenure_posix)

package bridge

import "github.com/tenure/tenure/internal/sys"

// newWakeup returns a pair of streams, since a datagram socket would not tell that its peer has gone.
func newWakeup() (near, far int, err error) { return sys.Socketpair() }

// maker returns -1, since macOS has no pidfds.
func (socket) maker() int { return -1 }
