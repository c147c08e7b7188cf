package lifecycle

import (
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenure/tenure/internal/goroutine"
	"github.com/tenure/tenure/internal/tracing"
)

// An origin says where, when and by whom an entry was made. Entries have one
// while tracing is on or a check runs.
type origin struct {
	handle Handle
	stack  []uintptr // empty with tracing off
	at     time.Duration
	serial uint64

	label              goroutine.Label
	goroutine, creator uint64 // known only in test binaries

	judged       atomic.Bool // a test has reported it, or chosen to ignore it
	older, newer *origin
}

// origins lists the origin of every live entry that has one.
var origins struct {
	sync.Mutex
	newest *origin
}

// serials puts origins and the starts of checks in one order.
var serials atomic.Uint64

const maxStack = 48

func newOrigin() *origin {
	o := &origin{at: goroutine.Now(), serial: serials.Add(1), label: goroutine.CurrentLabel()}
	if tracing.Enabled() {
		var pcs [maxStack]uintptr
		o.stack = slices.Clone(pcs[:runtime.Callers(2, pcs[:])])
	}
	// A test's own goroutine, with its check running, is known by its label.
	if testing.Testing() && !isCheckedGoroutine(o.label) {
		o.goroutine, o.creator = goroutine.Lineage()
		recentMakers[o.goroutine%uint64(len(recentMakers))].Store(o.goroutine)
	}
	return o
}

// register attaches o, which may be nil, to e, which is locked or unpublished.
func (o *origin) register(e *entry) {
	if o == nil {
		return
	}
	o.handle, e.origin = e.handle(), o
	if len(o.stack) > 0 {
		profile.Add(o, 2)
	}
	origins.Lock()
	defer origins.Unlock()
	if o.older = origins.newest; o.older != nil {
		o.older.newer = o
	}
	origins.newest = o
}

func (o *origin) unregister() {
	if len(o.stack) > 0 {
		profile.Remove(o)
	}
	origins.Lock()
	defer origins.Unlock()
	if o.newer != nil {
		o.newer.older = o.older
	} else {
		origins.newest = o.older
	}
	if o.older != nil {
		o.older.newer = o.newer
	}
	o.older, o.newer = nil, nil
}

// liveOrigins returns the registered origins, oldest first.
func liveOrigins() (list []*origin) {
	origins.Lock()
	defer origins.Unlock()
	for o := origins.newest; o != nil; o = o.older {
		list = append(list, o)
	}
	slices.Reverse(list)
	return list
}

const modulePrefix = "github.com/tenure/tenure/"

// A symbolizer turns stacks into frames, each distinct one once.
type symbolizer map[[maxStack]uintptr][]Frame

// frames returns the stack from the library's outermost call outwards, without
// the runtime's and the test runner's frames. The result is shared.
func (z symbolizer) frames(stack []uintptr) []Frame {
	var key [maxStack]uintptr
	copy(key[:], stack)
	list, ok := z[key]
	if ok || len(stack) == 0 {
		return list
	}
	inLibrary := true
	for iter, more := runtime.CallersFrames(stack), true; more; {
		var f runtime.Frame
		f, more = iter.Next()
		frame := Frame{Function: f.Function, File: f.File, Line: f.Line}
		switch {
		case frame.isRuntime():
		case frame.isLibrary() && inLibrary:
			list = append(list[:0], frame)
		case frame.isLibrary(), len(list) > 0 && list[len(list)-1] == frame:
		default:
			list, inLibrary = append(list, frame), false
		}
	}
	z[key] = list
	return list
}

func (f Frame) isLibrary() bool {
	pkg, ok := strings.CutPrefix(f.Function, modulePrefix)
	return ok && !strings.HasPrefix(pkg, "examples/") && !strings.HasSuffix(f.File, "_test.go")
}

func (f Frame) isRuntime() bool {
	return strings.HasPrefix(f.Function, "runtime.") || strings.HasPrefix(f.Function, "internal/runtime/") || strings.HasPrefix(f.Function, "testing.")
}
