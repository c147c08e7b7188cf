package testenv

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tenure/tenure/internal/procfs"
)

// AwaitStop waits until every thread of a process that has been sent SIGSTOP has
// stopped. macOS says so only of the process as a whole.
func AwaitStop(t testing.TB, pid int) {
	t.Helper()
	Until(t, "it stops", func() bool {
		threads := Must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid)))
		if len(threads) == 0 {
			p, err := procfs.Stat(pid)
			return err != nil || p.State == 'T'
		}
		return !slices.ContainsFunc(threads, func(path string) bool {
			stat, _ := os.ReadFile(path) // The thread may have ended, and the next look leaves it out.
			return !bytes.Contains(stat, []byte(") T "))
		})
	})
}

// A BlockedWriter discards what it is given, but only once it is unblocked.
type BlockedWriter struct {
	Unblock func()

	entered   atomic.Bool
	unblocked chan struct{}
}

// NewBlockedWriter returns a Writer that blocks.
func NewBlockedWriter() *BlockedWriter {
	w := &BlockedWriter{unblocked: make(chan struct{})}
	w.Unblock = sync.OnceFunc(func() { close(w.unblocked) })
	return w
}

// Write returns once Unblock has been called.
func (w *BlockedWriter) Write(p []byte) (int, error) {
	w.entered.Store(true)
	<-w.unblocked
	return len(p), nil
}

// Entered reports whether a Write has begun.
func (w *BlockedWriter) Entered() bool { return w.entered.Load() }
