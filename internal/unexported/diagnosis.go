package unexported

// Package lifecycle sets these. They give a lease, which is guarded by no Ref, what tracing tells of one.
var (
	// ClosedHere returns lifecycle.ErrClosed with the caller as its closer.
	ClosedHere func() error

	// BeginUse lists the caller as a user of a lifecycle.Handle, until it calls end.
	BeginUse func(handle any) (end func())
)
