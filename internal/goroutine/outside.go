package goroutine

import (
	"sync"
	_ "unsafe" // for go:linkname
)

// leaving holds one function for each call of startLeaving that has yet to run.
var leaving struct {
	sync.Mutex
	fns []func()
}

// GoOutside runs fn on a new goroutine that is in no testing/synctest bubble, and has
// the caller's Label.
func GoOutside(fn func()) {
	label := CurrentLabel()
	leaving.Lock()
	leaving.fns = append(leaving.fns, func() {
		SetLabel(label)
		fn()
	})
	leaving.Unlock()
	go startLeaving()
}

// A new goroutine joins its creator's bubble unless the runtime takes it for one of its
// own, which it does if the name of its function begins with "runtime.". The function
// can have no arguments, since a go statement would wrap it in another.
//
// The alternatives are a goroutine that waits outside for as long as any scope is open,
// which leak checkers would report, and a forced collection that runs a cleanup, which
// would also close the leaked files that they look for.
//
//go:linkname startLeaving runtime.tenureStartLeaving
func startLeaving() {
	leaving.Lock()
	fn := leaving.fns[0]
	leaving.fns[0], leaving.fns = nil, leaving.fns[1:]
	leaving.Unlock()
	go fn()
}
