// Package together starts many things at once.
package together

import (
	"runtime"
	"sync/atomic"

	"github.com/tenure/tenure/lifecycle"
)

// Do calls fn for each index below n, a few at a time. After a failure it makes no
// more calls, and returns the first error, since others would only echo it.
//
// It waits by closing a scope, because unlike a WaitGroup that lets a caller which
// is an OnThread scope's thread go on serving the opens that fn sends to it.
func Do(n int, fn func(i int) error) error {
	var next atomic.Int64
	var first atomic.Pointer[error]
	crew := lifecycle.NewScope("starting", lifecycle.Unordered())
	for range min(n, 2*runtime.NumCPU()) {
		_, _ = crew.Defer("starter", func() error { // a new scope refuses nothing
			for i := int(next.Add(1)) - 1; i < n && first.Load() == nil; i = int(next.Add(1)) - 1 {
				if err := fn(i); err != nil {
					first.CompareAndSwap(nil, &err)
				}
			}
			return nil
		})
	}
	if err := crew.Close(); first.Load() == nil {
		return err
	}
	return *first.Load()
}
