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

	"github.com/tenure/tenure/internal/bell"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
)

// A worker steps its environments inside one long call, which does a round each
// time that the control block asks. Anything rarer, such as making an environment
// or fetching its error, is an ordinary call, for which the long one is ended.

type control struct {
	asked atomic.Uint64 // rounds so far, or stop
	_     [56]byte
	done  atomic.Uint64
	_     [56]byte

	worker, owner bell.Bell
}

const stop = ^uint64(0)

type verb uint8

const (
	verbOpen verb = iota
	verbClose
	verbServe
)

type order[C, A, O any] struct {
	Verb         verb
	Env          int
	ID           uint32
	From, To     int
	Config       *C
	Sizes        sizes
	Control      *shm.Array[control]
	Slots        *shm.Array[slot]
	Actions      *shm.Array[A]
	Observations *shm.Array[O]
}

// server returns the worker's side. A worker serves one host all its life.
func (k *Kind[C, A, O]) server() func(*lifecycle.Scope, order[C, A, O]) (sizes, error) {
	var r *runner[A, O]
	return func(_ *lifecycle.Scope, o order[C, A, O]) (sizes, error) {
		switch o.Verb {
		case verbOpen:
			if r == nil {
				r = newRunner[A, O](worker.Scope(), o.ID, o.From, o.To, nil)
			}
			r.make = func(s *lifecycle.Scope) (Env[A, O], error) { return k.open(s, *o.Config) }
			return r.open(o.Env)
		case verbClose:
			return sizes{}, r.close(o.Env)
		default:
			r.serve(&o.Control.Data()[0], &buffers[A, O]{o.Sizes, o.Slots.Data(), o.Actions.Data(), o.Observations.Data()})
			return sizes{}, nil
		}
	}
}

func (r *runner[A, O]) serve(c *control, b *buffers[A, O]) {
	for done := c.done.Load(); ; {
		c.worker.Await(func() bool { return c.asked.Load() != done })
		if done = c.asked.Load(); done == stop {
			return
		}
		r.round(b)
		c.done.Store(done)
		c.owner.Ring()
	}
}

// remote is a host in a worker.
type remote[C, A, O any] struct {
	kind   *Kind[C, A, O]
	batch  *Batch[A, O]
	config *C
	order  order[C, A, O]
	worker *worker.Worker

	control *control
	rounds  uint64
	serving *worker.Future[sizes]
	ended   <-chan struct{} // serving's
	err     error           // from begin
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
	_, err = s.Defer("stepping", func() error { h.askToStop(); return nil })
	return h, err
}

func (h *remote[C, A, O]) askToStop() {
	h.control.asked.Store(stop)
	h.control.worker.Ring()
}

// call makes an ordinary call, which waits in the queue until the long one ends.
func (h *remote[C, A, O]) call(ctx context.Context, o order[C, A, O]) (sizes, error) {
	h.askToStop()
	h.serving = nil
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(h.batch.home.Context(), func() { cancel(lifecycle.ErrClosed) })()
	if limit := h.batch.timeout; limit > 0 && o.Verb == verbClose {
		defer time.AfterFunc(limit, func() { cancel(os.ErrDeadlineExceeded) }).Stop()
	}
	future, err := h.kind.remote.Go(context.WithoutCancel(ctx), h.worker, o)
	if err != nil {
		return sizes{}, h.identify(err)
	}
	select {
	case <-future.Done():
		size, err := future.Wait(context.Background())
		return size, h.identify(err)
	case <-ctx.Done():
		return sizes{}, h.kill(context.Cause(ctx))
	}
}

func (h *remote[C, A, O]) open(ctx context.Context, i int) (sizes, error) {
	return h.call(ctx, order[C, A, O]{Verb: verbOpen, Env: i, ID: h.order.ID, From: h.order.From, To: h.order.To, Config: h.config})
}

func (h *remote[C, A, O]) close(ctx context.Context, i int) error {
	_, err := h.call(ctx, order[C, A, O]{Verb: verbClose, Env: i})
	return err
}

func (h *remote[C, A, O]) begin(ctx context.Context) {
	h.rounds++
	h.control.asked.Store(h.rounds)
	if h.serving != nil {
		h.control.worker.Ring()
		return
	}
	o, b := h.order, h.batch
	o.Verb, o.Sizes, o.Slots, o.Actions, o.Observations = verbServe, b.mem.sizes, b.slotArray, b.actionArray, b.observationArray
	if h.serving, h.err = h.kind.remote.Go(context.WithoutCancel(ctx), h.worker, o); h.err == nil {
		h.ended = h.serving.Done()
	}
}

// A waiter says how long a round may take.
type waiter struct {
	ctx, closing context.Context
	timeout      time.Duration
	began        time.Time // set with a timeout
}

// overdue returns why the wait must end, or nil.
func (w *waiter) overdue() error {
	switch {
	case w.closing.Err() != nil:
		return lifecycle.ErrClosed
	case w.timeout > 0 && time.Since(w.began) > w.timeout:
		return fmt.Errorf("%w: the step took over %v", os.ErrDeadlineExceeded, w.timeout)
	}
	return w.ctx.Err()
}

// lookout is how often a sleeping batch looks for a death or a deadline, neither
// of which rings the bell.
const lookout = 5 * time.Millisecond

func (h *remote[C, A, O]) finish(w waiter) error {
	if h.err != nil {
		return h.identify(h.err)
	}
	done := func() bool { return h.control.done.Load() == h.rounds }
	if bell.Spin(done) {
		return nil
	}
	for !h.control.owner.Sleep(done, lookout) {
		select {
		case <-h.ended:
			_, err := h.serving.Wait(context.Background())
			return h.identify(cmp.Or(err, errors.New("the worker stopped stepping; something has overwritten shared memory")))
		default:
		}
		if cause := w.overdue(); cause != nil {
			return h.kill(cause)
		}
	}
	return nil
}

// kill ends a worker that is stuck in a call, and describes that.
func (h *remote[C, A, O]) kill(cause error) error {
	process := h.worker.Process()
	_ = process.Signal(os.Kill) // fails only if it is already gone
	<-process.Done()
	// The stuck call may have ended just in time, but a new one is sure to hear of
	// the death, which the worker's Close then does not report again.
	_, err := h.kind.remote.Call(context.Background(), h.worker, order[C, A, O]{})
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
