//go:build !unix

package wait

import (
	"runtime"
	"time"

	"github.com/tenure/tenure/internal/goroutine"
)

// sleepMillisecond is on the real clock even in a bubble.
func sleepMillisecond() {
	for until := goroutine.Now() + time.Millisecond; goroutine.Now() < until; {
		runtime.Gosched()
	}
}
