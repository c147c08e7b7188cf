// Package unexported is how one public package of this module reaches what another does
// not export. The package that owns each function sets it as the program starts.
package unexported

import (
	"context"
	"syscall"
	"time"
)

// Package lifecycle sets these.
var (
	// GiveUpOn returns a lifecycle.OwnOption with which Acquire stops waiting for a busy
	// thread when ctx ends, and returns its cause.
	GiveUpOn func(ctx context.Context) (option any)

	// OnDeadline has fn called when the deadline of a Shutdown passes over the entry of a
	// lifecycle.Handle. Unlike an Interrupt function, it is not called by a Close, and it
	// may be called many times, even as the entry ends. It must not block or panic.
	OnDeadline func(handle any, fn func())

	// Closer returns the path of a *lifecycle.Ref or a *lifecycle.Scope, and the origin.Stack of
	// the call that began to close it. That is zero unless tracing was on then.
	Closer func(entry any) (path string, by uint32)

	// ClosedError returns lifecycle.ErrClosed for one of those, with its closer if that is known.
	ClosedError func(entry any) error

	// ClosedHere returns lifecycle.ErrClosed with the caller as its closer. It is for what no Ref guards, as is BeginUse.
	ClosedHere func() error

	// BeginUse lists the caller as a user of a lifecycle.Handle, until it calls end.
	BeginUse func(handle any) (end func())
)

// Package proc sets these. Each returns a proc.Option.
var (
	// StandIns has Process.Signal send the value in place of each key.
	StandIns func(map[syscall.Signal]syscall.Signal) (option any)

	// OnCPU binds the command to one processor.
	OnCPU func(cpu int) (option any)
)

// Package worker sets these.
var (
	// Grace returns the grace period of a *worker.Worker.
	Grace func(worker any) time.Duration

	// WorkerIndex returns a worker.Option that gives its index to a worker which is started alone.
	WorkerIndex func(index int) (option any)

	// KeepArrays has the arrays in the argument of a *worker.Func stay valid in the worker after
	// the call, until their owner closes them. It must follow Define at once.
	KeepArrays func(fn any)
)
