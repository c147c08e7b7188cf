package runtime

import "unsafe"

// TenureHandle is told of each cgo.Handle that is made or deleted.
var TenureHandle func(handle uintptr, live bool)

// TenureCanCall reports whether ordinary Go code can run here. It cannot during a system call,
// in a signal handler, or in a child between fork and exec, where the thread holds a lock.
//
//go:nosplit
func TenureCanCall() bool {
	gp := getg()
	return gp == gp.m.curg && gp.m.p != 0 && gp.m.locks == 0 && gp.syscallsp == 0
}

// TenureInFinalizer reports whether the caller is a finalizer or a cleanup.
func TenureInFinalizer() bool {
	gp := getg()
	return gp == fing || gp.runningCleanups.Load()
}

// tenureStack is the calls that have started a goroutine, and then those that started its starter.
type tenureStack struct {
	pcs [32]uintptr
	n   int
}

// tenureNoteStarter keeps the stack of a go statement. A library dials, serves and waits on goroutines of
// its own, and the line to fix is the one that asked it to. This runs on the system stack.
func tenureNoteStarter(started, starter *g) {
	s, mp := &started.tenureStarter, getg().m
	switch {
	case starter != mp.curg: // It is a timer's.
		s.n = 0
		return
	case mp.hasCgoOnStack(): // C may not keep frame pointers.
		s.n = gcallers(starter, 0, s.pcs[:])
	default:
		s.n = fpTracebackPCs(unsafe.Pointer(starter.sched.bp), s.pcs[:])
	}
	s.n += copy(s.pcs[s.n:], starter.tenureStarter.pcs[:starter.tenureStarter.n])
}

// TenureStarter returns what tenureNoteStarter has kept of the calling goroutine.
func TenureStarter() (pcs [32]uintptr, n int) {
	s := &getg().tenureStarter
	return s.pcs, s.n
}

// TenureEachStarter gives the same for every goroutine. One that ends meanwhile may have another's.
func TenureEachStarter(fn func(goroutine uint64, pcs [32]uintptr, n int)) {
	forEachGRace(func(gp *g) { fn(gp.goid, gp.tenureStarter.pcs, gp.tenureStarter.n) })
}
