package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/internal/futex"
	"github.com/tenure/tenure/internal/leakcheck"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
)

// remote is a host in a worker.
type remote[C, A, O any] struct {
	kind   *Kind[C, A, O]
	batch  *Batch[A, O]
	config *C
	order  order[C, A, O]
	worker *worker.Worker

	control *control
	rounds  uint64
	began   time.Duration         // is when the latest round did, if there is a StepTimeout
	serving *worker.Future[sizes] // is the long call, or nil
	ended   <-chan struct{}       // is closed when that has ended
	err     error                 // is why begin could not make it
}

func (k *Kind[C, A, O]) startRemote(s *lifecycle.Scope, b *Batch[A, O], config *C, p *placement) (host, error) {
	block, err := shm.NewArray[control](s, nil, shm.Name("control"))
	if err != nil {
		return nil, err
	}
	h := &remote[C, A, O]{kind: k, batch: b, config: config, control: &block.Data()[0]}
	h.order = order[C, A, O]{ID: p.id, From: p.lane.from, To: p.lane.to, Control: block}
	if h.worker, err = worker.Start(s, append(slices.Clip(b.workerOpts), worker.Timeout(0))...); err != nil {
		return nil, err
	}
	leakcheck.Renumber(h.worker.Process().Pid(), p.lane.index)
	_, err = s.Defer("stepping", h.stopStepping)
	return h, err
}

// stopStepping is a release. It lets the long call end before the worker's Grace
// begins, since that call is no work of the user's, and the Grace may be zero.
func (h *remote[C, A, O]) stopStepping() error {
	h.askToStop()
	if h.serving == nil {
		return nil
	}
	return wait.OffThread(func() error {
		const patience = time.Second
		stalled := make(chan struct{})
		_ = wait.Do(wait.Exits{Timeout: patience}, func() { // The worker's Close deals with one that has stalled.
			select {
			case <-h.ended:
			case <-stalled:
			}
		}, func() { close(stalled) })
		return nil
	})
}

func (h *remote[C, A, O]) askToStop() {
	h.control.asked.Store(stop)
	h.control.worker.Wake()
}

// call makes an ordinary call, which waits in the queue until the long one ends. On
// any exit the worker is killed. A timeout of zero is none.
func (h *remote[C, A, O]) call(ctx context.Context, timeout time.Duration, o order[C, A, O]) (size sizes, err error) {
	h.askToStop()
	h.serving = nil
	exits := h.batch.exits(ctx)
	exits.Timeout = timeout
	givenUp := wait.Do(exits, func() { size, err = h.kind.remote.Call(context.Background(), h.worker, o) }, h.signalKill)
	switch {
	case givenUp == nil:
		return size, h.identify(err)
	case errors.Is(givenUp, os.ErrDeadlineExceeded):
		return sizes{}, h.kill(fmt.Errorf("%w: %s took over %v", givenUp, o.describe(), timeout))
	}
	return sizes{}, h.kill(fmt.Errorf("%s: %w", o.describe(), givenUp))
}

// checkAlive comes before a call that StepTimeout does not bound. It does bound the wait
// for a worker that has stalled since its last round.
func (h *remote[C, A, O]) checkAlive(ctx context.Context) error {
	if h.batch.timeout == 0 || h.rounds == 0 {
		return nil
	}
	_, err := h.call(ctx, h.batch.timeout, order[C, A, O]{Verb: verbPing})
	return err
}

func (h *remote[C, A, O]) open(ctx context.Context, i int) (sizes, error) {
	if err := h.checkAlive(ctx); err != nil {
		return sizes{}, err
	}
	return h.call(ctx, 0, order[C, A, O]{Verb: verbOpen, Env: i, ID: h.order.ID, From: h.order.From, To: h.order.To, Config: h.config})
}

func (h *remote[C, A, O]) close(ctx context.Context, i int) error {
	if err := h.checkAlive(ctx); err != nil {
		return err
	}
	// Closing may take far longer than a step, so it has the Grace that it would at Close.
	timeout := h.batch.timeout
	if timeout > 0 {
		timeout = max(timeout, unexported.Grace(h.worker))
	}
	_, err := h.call(ctx, timeout, order[C, A, O]{Verb: verbClose, Env: i})
	return err
}

// begin does not block: every ordinary call has ended, so the worker's queue has room.
func (h *remote[C, A, O]) begin(s span) {
	h.rounds++
	if h.control.span != s { // A write would take the cache line from the spinning worker twice.
		h.control.span = s
	}
	h.control.asked.Store(h.rounds)
	if h.serving != nil {
		h.control.worker.Wake()
	} else {
		o, b := h.order, h.batch
		o.Verb, o.Sizes, o.Slots, o.Actions, o.Observations = verbServe, b.mem.sizes, b.slotArray, b.actionArray, b.observationArray
		h.serving, h.err = h.kind.remote.Go(context.Background(), h.worker, o)
		h.ended = h.serving.Done()
	}
	// Each worker's time starts when it has been asked, whatever its neighbours took.
	if h.batch.timeout > 0 {
		h.began = wait.Now()
	}
}

// lookout is how often a sleeping batch looks for a death or an exit, neither of
// which wakes the futex.
const lookout = 5 * time.Millisecond

func (h *remote[C, A, O]) stepped() bool { return h.control.done.Load() == h.rounds }

// roundOver reports whether the worker has done the round, or never will.
func (h *remote[C, A, O]) roundOver() bool {
	select {
	case <-h.ended:
		return true
	default:
		return h.stepped()
	}
}

func (h *remote[C, A, O]) finish(ctx context.Context) error {
	if h.err != nil {
		return h.identify(h.err)
	}
	if futex.Spin(func() bool { return h.stepped() }) {
		return nil
	}
	givenUp := h.awaitRound(ctx)
	switch {
	case h.stepped():
		return nil
	case errors.Is(givenUp, os.ErrDeadlineExceeded):
		return h.kill(fmt.Errorf("%w: the step took over %v", givenUp, h.batch.timeout))
	case givenUp != nil:
		return h.kill(givenUp)
	}
	_, err := h.serving.Wait(context.Background())
	return h.identify(cmp.Or(err, errors.New("the worker stopped stepping; something has overwritten shared memory")))
}

// awaitRound sleeps until the round is over, or returns the error of an exit. It sleeps
// on the futex itself, since handing that to another goroutine would allocate.
func (h *remote[C, A, O]) awaitRound(ctx context.Context) error {
	exits := h.batch.exits(ctx)
	for !h.control.owner.Sleep(h.roundOver, lookout) {
		if err := exits.Err(); err != nil {
			return err
		}
		if h.batch.timeout > 0 {
			exits.Timeout = h.batch.timeout - (wait.Now() - h.began)
			if exits.Timeout <= 0 {
				return os.ErrDeadlineExceeded
			}
		}
		if wait.CurrentThread() != nil {
			return h.awaitRoundServing(exits)
		}
	}
	return nil
}

// awaitRoundServing is the rest of a long awaitRound on a scope's thread.
func (h *remote[C, A, O]) awaitRoundServing(exits wait.Exits) error {
	var interrupted atomic.Bool
	over := func() bool { return interrupted.Load() || h.roundOver() }
	return wait.Do(exits, func() {
		for !h.control.owner.Sleep(over, lookout) {
		}
	}, func() { interrupted.Store(true) })
}

func (h *remote[C, A, O]) signalKill() {
	_ = h.worker.Process().Signal(os.Kill) // fails only if it is already gone
}

// kill ends a worker that is stuck in a call, and describes that.
func (h *remote[C, A, O]) kill(cause error) error {
	process := h.worker.Process()
	h.signalKill()
	_ = process.Wait(context.Background()) // would only echo the signal
	// The stuck call may have ended just in time, but a new one is sure to hear of
	// the death, which the worker's Close then does not report again.
	_, err := h.kind.remote.Call(context.Background(), h.worker, order[C, A, O]{Verb: verbPing})
	e := &worker.Error{Pid: process.Pid()}
	if died := e; errors.As(err, &died) {
		*e = *died
	}
	e.Dead, e.Err = true, fmt.Errorf("%w, so the worker was killed", cause)
	return h.identify(e)
}

// identify gives a worker's error the worker's index in the batch.
func (h *remote[C, A, O]) identify(err error) error {
	var e *worker.Error
	if !errors.As(err, &e) {
		return err
	}
	named := *e
	named.Index, named.Func = h.batch.envs[h.order.From].lane.index, ""
	return &named
}

func (h *remote[C, A, O]) exceeds(limit lifecycle.Usage) bool {
	// A process that cannot be measured has died, which its next round shows.
	process := h.worker.Process()
	if limit.FDs > 0 {
		if n, _ := procfs.CountDescriptors(process.Pid()); n > limit.FDs {
			return true
		}
	}
	if limit.Mappings > 0 {
		if n, _ := procfs.CountMappings(process.Pid()); n > limit.Mappings {
			return true
		}
	}
	if limit.Bytes > 0 {
		m, _ := process.Memory()
		return m.Private > limit.Bytes
	}
	return false
}
