package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/internal/futex"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
)

// A stepper is the batch's side of a worker's long call.
type stepper struct {
	controlArray *shm.Array[control]
	requestArray *shm.Array[span]
	control      *control
	requests     []span

	asked    uint64        // counts the requests
	sent     queue[ticket] // holds the environments that were sent, until they are collected
	lastSent uint64        // is the number of the latest of their requests

	// These two are kept only if there is a StepTimeout.
	began time.Duration // is when the worker began what it is doing, at the latest
	seen  uint64        // is how many requests it had done then

	serving *worker.Future[description] // is the long call, or nil
	ended   <-chan struct{}             // is closed when that has ended
	err     error                       // is why it could not be made

	roundOver func() bool // is made once, since a step must not allocate
}

// A ticket says that an environment has finished once so many requests are done.
type ticket struct {
	env      int
	requests uint64
}

// stopStepping is a release. It lets the long call end before the worker's Grace
// begins, since that call is no work of the user's, and the Grace may be zero.
func (h *remote[A, O]) stopStepping() error {
	h.askToStop()
	if h.serving == nil {
		return nil
	}
	return wait.OffThread(func() error {
		stalled := make(chan struct{})
		_ = wait.Do(wait.Exits{Timeout: closeGrace}, func() { // The worker's Close deals with one that has stalled.
			select {
			case <-h.ended:
			case <-stalled:
			}
		}, func() { close(stalled) })
		return nil
	})
}

func (h *remote[A, O]) askToStop() {
	h.control.stop.Store(true)
	h.control.worker.Wake()
}

// ask does not block: every ordinary call has ended, so the worker's queue has room.
func (h *remote[A, O]) ask(s span) {
	timed := h.batch.timeout > 0 && h.caughtUp()
	if request := &h.requests[h.asked%uint64(len(h.requests))]; *request != s { // An unchanged one can stay in the worker's cache.
		*request = s
	}
	h.asked++
	h.control.asked.Store(h.asked)
	if h.serving != nil {
		h.control.worker.Wake()
	} else if h.err == nil {
		h.serve()
	}
	// Each worker's time starts when it has been asked, whatever its neighbours took.
	if timed {
		h.began, h.seen = wait.Now(), h.asked-1
	}
}

// serve makes the long call.
func (h *remote[A, O]) serve() {
	b := h.batch
	h.control.stop.Store(false)
	h.serving, h.err = b.kind.commands.Go(context.Background(), h.worker, command[A, O]{
		Kind: commandServe, Sizes: b.mem.sizes, Control: h.controlArray, Requests: h.requestArray, Board: b.completionArray,
		Slots: b.slotArray, Actions: b.actionArray, Observations: b.observationArray, Infos: b.infoArray,
	})
	h.ended = h.serving.Done()
}

func (h *remote[A, O]) caughtUp() bool { return h.control.done.Load() == h.asked }

// stuck reports whether the worker has stopped stepping, or has used up its time.
func (h *remote[A, O]) stuck() bool { return h.stopped() || h.late() }

func (h *remote[A, O]) stopped() bool {
	select {
	case <-h.ended:
		return true
	default:
		return false
	}
}

// late reports whether the StepTimeout has passed. A round has it once for all its
// environments, and each that was sent has it to itself.
func (h *remote[A, O]) late() bool {
	if h.batch.timeout == 0 {
		return false
	}
	now := wait.Now()
	if done := h.control.done.Load(); done != h.seen && h.seen < h.lastSent {
		h.began, h.seen = now, done
	}
	return now-h.began >= h.batch.timeout
}

// giveUp ends a worker that is stuck, and returns why.
func (h *remote[A, O]) giveUp() error {
	switch {
	case h.err != nil:
		return withoutFunc(h.err)
	case !h.stopped():
		return h.kill(fmt.Errorf("%w: the step took over %v", os.ErrDeadlineExceeded, h.batch.timeout))
	}
	_, err := h.serving.Wait(context.Background())
	if isDeath(err) {
		return withoutFunc(err)
	}
	return h.kill(cmp.Or(withoutFunc(err), errors.New("the worker stopped stepping; something has overwritten shared memory")))
}

func (h *remote[A, O]) finish(ctx context.Context) error {
	if h.err == nil && futex.Spin(func() bool { return h.caughtUp() }) {
		return nil
	}
	givenUp := sleep(&h.control.owner, h.batch.exits(ctx), h.roundOver)
	if givenUp != nil && h.graceLeft() > 0 {
		_ = sleep(&h.control.owner, wait.Exits{}, func() bool { return h.roundOver() || h.graceLeft() <= 0 }) // It cannot fail with no exits.
	}
	switch {
	case h.caughtUp():
		return nil
	case givenUp != nil:
		return h.kill(givenUp)
	}
	return h.giveUp()
}

func (h *remote[A, O]) send(i int) {
	h.ask(span{i, i + 1})
	h.sent.push(ticket{i, h.asked})
	h.lastSent = h.asked
}

func (h *remote[A, O]) hasNews() bool {
	return h.control.done.Load() >= h.sent.first().requests || h.stuck()
}

func (h *remote[A, O]) collect(finished []int) ([]int, error) {
	// This comes first, so that one which finishes meanwhile is not taken for stuck.
	stuck, before := h.stuck(), len(finished)
	for done := h.control.done.Load(); h.sent.len > 0 && h.sent.first().requests <= done; {
		finished = append(finished, h.sent.pop().env)
	}
	if stuck && len(finished) == before {
		return finished, h.giveUp()
	}
	return finished, nil
}

// pollInterval is how often a sleeping batch looks for a death, a timeout or an exit, none of
// which wakes the futex.
const pollInterval = 5 * time.Millisecond

// sleep waits until over reports true, or returns the error of an exit. It sleeps on
// the futex itself, since handing that to another goroutine would allocate.
func sleep(word *futex.Word, exits wait.Exits, over func() bool) error {
	for !word.Sleep(over, pollInterval) {
		if err := exits.Err(); err != nil {
			return err
		}
		if wait.CurrentThread() != nil {
			return sleepServing(word, exits, over)
		}
	}
	return nil
}

// sleepServing is the rest of a long sleep on a scope's thread.
func sleepServing(word *futex.Word, exits wait.Exits, over func() bool) error {
	var interrupted atomic.Bool
	return wait.Do(exits, func() {
		for !word.Sleep(func() bool { return interrupted.Load() || over() }, pollInterval) {
		}
	}, func() { interrupted.Store(true) })
}
