package worker

import (
	"context"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/wait"
)

// A Future is the result of a call that has been queued. It may be dropped
// unread, and its error with it; [Func.Send] keeps errors. A crash that nobody
// has collected is still returned once, by [Worker.Flush] or [Worker.Close].
type Future[Out any] struct {
	call
	value Out
}

func (f *Future[Out]) made() bool { return f != nil && f.session != nil }

// Done returns a channel that is closed when the call has ended.
func (f *Future[Out]) Done() <-chan struct{} {
	if !f.made() {
		return wait.AlreadyDone
	}
	return f.doneChan()
}

// Wait returns the result. If ctx ends first it returns ctx's error, the call
// goes on, and Wait may be called again.
func (f *Future[Out]) Wait(ctx context.Context) (out Out, err error) {
	switch {
	case !f.made():
		return out, errs.Unmade("wait", "future", "Func.Go")
	case ctx == nil:
		return out, errs.ErrNilContext
	case !f.await(ctx):
		return out, f.failure(ctx.Err())
	}
	return f.result()
}

// Cancel gives the call up, as the end of its context does in [Func.Call]. Unless
// it had already ended, Wait then returns [context.Canceled].
func (f *Future[Out]) Cancel() {
	if f.made() {
		f.cancel()
	}
}

func (f *Future[Out]) result() (out Out, err error) {
	if err := f.collect(); err != nil {
		return out, err
	}
	return f.value, nil
}
