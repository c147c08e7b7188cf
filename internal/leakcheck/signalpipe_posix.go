//go:build darwin || (linux && tenure_posix)

package leakcheck

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/tenure/tenure/internal/goroutine"
	"github.com/tenure/tenure/internal/wait"
)

// openSignalPipe makes the runtime of macOS open the pipe that it would otherwise open at the
// program's first signal.Notify. There is no signal 0, so no handler changes.
func openSignalPipe() {
	opened := &wait.Event{Remote: true}
	goroutine.GoOutside(func() { // Notify starts a goroutine for life, which a bubble would wait for.
		defer opened.Set()
		signal.Notify(make(chan os.Signal, 1), syscall.Signal(0))
	})
	opened.Wait()
}
