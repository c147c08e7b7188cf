package sim

import (
	"sync/atomic"

	"github.com/tenure/tenure/internal/futex"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
)

// A worker steps its environments inside one long call, which takes requests from a
// ring in shared memory. Anything rarer, such as making an environment or fetching its
// error, is an ordinary call, for which the long one is ended.

// A control is what one worker and the batch tell each other.
type control struct {
	asked atomic.Uint64 // counts the requests so far
	stop  atomic.Bool   // ends the long call, whatever has been asked
	_     [52]byte
	done  atomic.Uint64 // counts those that have been carried out
	_     [56]byte

	worker, owner futex.Word
}

// completions is where every worker of a batch counts the environments that were sent, as they finish.
type completions struct {
	finished atomic.Uint64
	_        [56]byte
	owner    futex.Word
}

// A setup is a worker's first call. Arrays in it last as long as the worker.
type setup[C any] struct {
	Shard  span
	Config *C
}

type commandKind uint8

const (
	commandPing commandKind = iota // does nothing, and so shows whether the worker answers
	commandOpen
	commandClose
	commandServe
)

type command[A, O any] struct {
	Kind commandKind
	Env  int

	// The rest is for commandServe.
	Sizes        sizes
	Control      *shm.Array[control]
	Requests     *shm.Array[span] // has room for one request for each environment of the shard
	Board        *shm.Array[completions]
	Slots        *shm.Array[slot]
	Actions      *shm.Array[A]
	Observations *shm.Array[O]
	Infos        *shm.Array[byte]
}

// setUp makes the runner of a worker, which serves one host all its life.
func (k *Kind[C, A, O]) setUp(_ *lifecycle.Scope, s setup[C]) (_ struct{}, err error) {
	k.runner, err = k.newRunner(worker.Scope(), s.Shard, *s.Config)
	return struct{}{}, err
}

func (k *kind[A, O]) runCommand(_ *lifecycle.Scope, o command[A, O]) (d description, err error) {
	switch o.Kind {
	case commandPing:
	case commandOpen:
		d, err = k.runner.open(o.Env)
	case commandClose:
		err = k.runner.close(o.Env)
	case commandServe:
		k.runner.serve(&o)
	}
	return d, err
}

func (r *runner[A, O]) serve(o *command[A, O]) {
	c, requests, all := &o.Control.Data()[0], o.Requests.Data(), &o.Board.Data()[0]
	b := &buffers[A, O]{o.Sizes, o.Slots.Data(), o.Actions.Data(), o.Observations.Data(), o.Infos.Data()}
	for done := c.done.Load(); ; {
		c.worker.Await(func() bool { return c.asked.Load() != done || c.stop.Load() })
		if c.stop.Load() {
			return
		}
		request := requests[done%uint64(len(requests))]
		for i := request.from; i < request.to; i++ {
			r.do(b, i) // A worker is killed rather than asked to give up.
		}
		first := &b.slots[request.from]
		sent := first.sent
		if sent {
			first.finishOrder = all.finished.Add(1)
		}
		done++
		c.done.Store(done)
		c.owner.Wake()
		if sent {
			all.owner.Wake()
		}
	}
}
