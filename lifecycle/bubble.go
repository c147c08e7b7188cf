package lifecycle

import (
	"github.com/tenure/tenure/internal/goroutine"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/internal/wait"
)

var benchmarking = tracing.Benchmarking()

// knownOutsideBubbles reports whether the caller is known to be in no testing/synctest
// bubble. Finding out reads the clock, so only a test binary does, and not in a benchmark
// with tracing off. What is not known to be outside stays wherever its caller is.
func knownOutsideBubbles() bool { return tracing.TestBinary && testIsOutsideBubbles() }

func testIsOutsideBubbles() bool {
	return (!benchmarking || tracing.Recording()) && goroutine.CurrentBubble() == 0
}

// place says where the threads and goroutines of the entries of s run.
func (s *scope) place() wait.Place {
	p := wait.Place{Thread: s.thread}
	if s.flags&flagOutlastsBubbles != 0 {
		p.Origin = wait.Outside
	}
	return p
}

// allMadeOutside reports whether h and all that must close before it were made outside
// bubbles. If not, a release may need the channels of one.
func (h Handle) allMadeOutside() bool {
	w := walk{todo: []Handle{h}}
	for v := range w.visits {
		if !v.madeOutside {
			return false
		}
	}
	return true
}
