package sim

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
)

// remote is a host in a worker. This file has its ordinary calls.
type remote[A, O any] struct {
	batch  *Batch[A, O]
	index  int
	worker *worker.Worker
	setUp  func(context.Context) error // is nil once it has succeeded
	stepper
}

func (k *Kind[C, A, O]) startRemote(s *lifecycle.Scope, b *Batch[A, O], config *C, sh *shard) (_ host, err error) {
	h := &remote[A, O]{batch: b, index: sh.index}
	h.setUp = func(ctx context.Context) error {
		_, err := callWorker(ctx, h, 0, "sending the config", k.setup, setup[C]{sh.span, config})
		return err
	}
	if h.controlArray, err = shm.NewArray[control](s, nil, shm.Name("control")); err != nil {
		return nil, err
	}
	if h.requestArray, err = shm.NewArray[span](s, shm.Shape{sh.len()}, shm.Name("requests")); err != nil {
		return nil, err
	}
	h.requests, h.sent = h.requestArray.Data(), newQueue[ticket](sh.len())
	h.roundOver = func() bool { return h.caughtUp() || h.stuck() }
	index := unexported.WorkerIndex(sh.index).(worker.Option)
	// s may close at any moment. A release that it then refuses runs at once, and needs the control.
	mem := h.controlArray.Data() // It is nil only if the Use fails.
	err = h.controlArray.Use(func([]control) (err error) {
		h.control = &mem[0]
		if h.worker, err = worker.Start(s, append(slices.Clip(b.workerOpts), worker.Timeout(0), index)...); err != nil {
			return err
		}
		_, err = s.Defer("stepping", h.stopStepping)
		return err
	})
	if err != nil {
		return nil, err
	}
	return h, nil
}

// callWorker makes an ordinary call, once the environments that were sent have finished.
// On any exit the worker is killed. A timeout of zero is none, and what is for its error.
func callWorker[A, O, In, Out any](ctx context.Context, h *remote[A, O], timeout time.Duration, what string, f *worker.Func[In, Out], in In) (out Out, err error) {
	if err := h.finish(ctx); err != nil {
		return out, err
	}
	h.askToStop() // The call waits in the queue until the long one has ended.
	h.serving = nil
	exits := h.batch.exits(ctx)
	exits.Timeout = timeout
	var result Out
	returned, killed := &wait.Event{Remote: true}, false
	givenUp := wait.Do(exits, func() {
		defer returned.Set()
		result, err = f.Call(context.Background(), h.worker, in)
	}, func() {
		if graceLeft := h.graceLeft(); graceLeft <= 0 || !returned.WaitUpTo(graceLeft) {
			killed = true
			h.signalKill()
		}
	})
	switch {
	case !killed:
		return result, withoutFunc(err)
	case errors.Is(givenUp, os.ErrDeadlineExceeded):
		return out, h.kill(fmt.Errorf("%w: %s took over %v", givenUp, what, timeout))
	}
	return out, h.kill(fmt.Errorf("%s: %w", what, givenUp))
}

// callBetweenSteps is callWorker for a call that may take longer than the StepTimeout. That
// still bounds the wait for a worker which has stalled since its last step.
func callBetweenSteps[A, O, In, Out any](ctx context.Context, h *remote[A, O], timeout time.Duration, what string, f *worker.Func[In, Out], in In) (out Out, err error) {
	if h.batch.timeout > 0 && h.asked > 0 {
		if err := h.ping(ctx); err != nil {
			return out, err
		}
	}
	return callWorker(ctx, h, timeout, what, f, in)
}

func (h *remote[A, O]) ping(ctx context.Context) error {
	_, err := callWorker(ctx, h, h.batch.timeout, "answering between steps", h.batch.kind.commands, command[A, O]{Kind: commandPing})
	return err
}

// closeGrace is how long a batch that is closing lets its workers go on with what they are doing. A
// worker that finishes closes its environments in order, and one that is killed cannot.
const closeGrace = time.Second

// graceLeft returns what is left of that, and zero unless the batch is closing.
func (h *remote[A, O]) graceLeft() time.Duration {
	b := h.batch
	if b.home.Context().Err() == nil {
		return 0
	}
	b.closingSince.CompareAndSwap(0, int64(wait.Now()))
	return min(closeGrace, unexported.Grace(h.worker)) - (wait.Now() - time.Duration(b.closingSince.Load()))
}

// patience is the timeout of what may take far longer than a step, and yet must end. It is at
// least the Grace that closing would have at Close.
func (h *remote[A, O]) patience() time.Duration {
	if h.batch.timeout == 0 {
		return 0
	}
	return max(h.batch.timeout, unexported.Grace(h.worker))
}

func (h *remote[A, O]) open(ctx context.Context, i int) (description, error) {
	if h.setUp != nil {
		if err := h.setUp(ctx); err != nil {
			return description{}, err
		}
		h.setUp = nil
	}
	return callBetweenSteps(ctx, h, 0, fmt.Sprint("making environment ", i), h.batch.kind.commands, command[A, O]{Kind: commandOpen, Env: i})
}

func (h *remote[A, O]) close(ctx context.Context, i int) error {
	_, err := callBetweenSteps(ctx, h, h.patience(), fmt.Sprint("closing environment ", i), h.batch.kind.commands, command[A, O]{Kind: commandClose, Env: i})
	return err
}

func (h *remote[A, O]) signalKill() {
	_ = h.worker.Process().Signal(os.Kill) // It fails only if the worker is already gone.
}

// kill ends a worker that is stuck in a call, and describes that.
func (h *remote[A, O]) kill(cause error) error {
	process := h.worker.Process()
	h.signalKill()
	_ = process.Wait(context.Background()) // Its error would only echo the signal.
	// The stuck call may have ended just in time, but a new one is sure to hear of
	// the death, which the worker's Close then does not report again.
	_, err := h.batch.kind.commands.Call(context.Background(), h.worker, command[A, O]{Kind: commandPing})
	e := &worker.Error{Index: h.index, Pid: process.Pid()}
	if died := e; errors.As(err, &died) {
		*e = *died
	}
	e.Dead, e.Err = true, fmt.Errorf("%w, so the worker was killed", cause)
	return withoutFunc(e)
}

// withoutFunc takes from a worker's error the name of its function, which is this package's own affair.
func withoutFunc(err error) error {
	var e *worker.Error
	if !errors.As(err, &e) {
		return err
	}
	plain := *e
	plain.Func = ""
	return &plain
}
