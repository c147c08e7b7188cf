// Package syshook records who has made each descriptor, mapping, name, process and cgo
// handle from Go. The tenure command patches the standard library to call it. In any other
// build nothing does, and every answer is empty.
package syshook

import "github.com/tenure/tenure/internal/origin"

// On says that the hooks are in place. It is set before the first check.
var On bool

// A Runtime answers what only the patched runtime knows.
type Runtime struct {
	// InFinalizer reports whether the caller is a finalizer or a cleanup.
	InFinalizer func() bool
	// Starter returns the calls that started the calling goroutine, and then those that started its starter.
	Starter func() (pcs [32]uintptr, n int)
	// EachStarter gives the same for every goroutine.
	EachStarter func(func(goroutine uint64, pcs [32]uintptr, n int))
}

var patched Runtime

// Install turns the hooks on.
func Install(r Runtime) {
	patched, On = r, true
	sign() // The first call starts goroutines, which a hook must not wait for.
}

func sign() origin.Signature {
	pcs, n := patched.Starter()
	return origin.Sign(pcs[:n])
}

// Starters returns the function that gives the stack which started a goroutine, or zero.
func Starters() func(goroutine uint64) origin.Stack {
	all := map[uint64][]uintptr{}
	if On {
		patched.EachStarter(func(goroutine uint64, pcs [32]uintptr, n int) { all[goroutine] = pcs[:n] })
	}
	return func(goroutine uint64) origin.Stack { return origin.StackOf(all[goroutine]) }
}
