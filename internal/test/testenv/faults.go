package testenv

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/lifecycle"
)

// FailEveryCall runs work again and again with a fresh scope, which it then
// closes, failing the first system call, then the second, and so on, with each
// of several errors. Every time, nothing may be left behind, and work or Close
// must return that error, unless the call is one of those that the library can
// do without. An interrupted call must go unnoticed. after, if not nil, checks
// files: it is told whether work succeeded.
func FailEveryCall(t *testing.T, work func(*lifecycle.Scope) error, after func(worked bool), dispensable ...string) {
	t.Helper()
	for _, errno := range []syscall.Errno{syscall.EMFILE, syscall.ENOMEM, syscall.ENOSPC, syscall.EINTR, syscall.EIO} {
		for nth := int64(1); ; nth++ {
			var calls atomic.Int64
			var failed atomic.Value
			check := lifecycle.StartCheck()
			restore := sys.Inject(func(op string) error {
				if calls.Add(1) != nth {
					return nil
				}
				failed.Store(op)
				return errno
			})
			scope := lifecycle.NewScope("faults")
			err := work(scope)
			worked, held := err == nil, scope.Usage()
			scope.CloseInto(&err)
			restore()

			op, fired := failed.Load().(string)
			when := fmt.Sprintf("with %q from call %d (%s)", errno, nth, op)
			if report := check.Finish(); !report.Clean() {
				t.Fatalf("%s: %v", when, report)
			}
			switch {
			case !fired && nth == 1:
				t.Fatal("no system call passed through the seam")
			case (!fired || errno == syscall.EINTR) && err != nil:
				t.Fatalf("%s: %v", when, err)
			case !fired || errno == syscall.EINTR:
			case err == nil && slices.Contains(mappingCalls, op) && errno == syscall.ENOMEM:
				// It found room by emptying the quarantine, or by asking for less.
			case err == nil && !isAmong(op, dispensable):
				t.Fatalf("%s: no error; the scope held %v", when, held)
			case err != nil && !errors.Is(err, errno):
				t.Fatalf("%s: the cause is lost: %v", when, err)
			}
			if after != nil {
				after(worked)
			}
			if !fired {
				break
			}
		}
	}
}

func isAmong(op string, ops []string) bool {
	// Quarantine is best effort, and does without any call of its own.
	return strings.HasSuffix(op, "(quarantine)") || slices.Contains(ops, op)
}

// mappingCalls are those that take address space.
var mappingCalls = []string{"mmap", "VirtualAlloc", "CreateFileMapping", "MapViewOfFile"}
