package sim

import (
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/tenure/tenure/internal/futex"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
)

// A worker steps its environments inside one long call, which does a round each
// time that the control block asks. Anything rarer, such as making an environment
// or fetching its error, is an ordinary call, for which the long one is ended.

type control struct {
	asked atomic.Uint64 // is the number of rounds so far, or stop
	span  span          // is that of the round, and is written before asked
	_     [56 - unsafe.Sizeof(span{})]byte
	done  atomic.Uint64
	_     [56]byte

	worker, owner futex.Word
}

const stop = ^uint64(0)

type verb uint8

const (
	verbPing verb = iota // does nothing, and so shows whether the worker answers
	verbOpen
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

// describe says what an ordinary call does, for an error.
func (o *order[C, A, O]) describe() string {
	switch o.Verb {
	case verbOpen:
		return fmt.Sprint("making environment ", o.Env)
	case verbClose:
		return fmt.Sprint("closing environment ", o.Env)
	default:
		return "answering between steps"
	}
}

// server returns the worker's side. A worker serves one host all its life.
func (k *Kind[C, A, O]) server() func(*lifecycle.Scope, order[C, A, O]) (sizes, error) {
	var r *runner[A, O]
	return func(_ *lifecycle.Scope, o order[C, A, O]) (sizes, error) {
		switch o.Verb {
		case verbPing:
			return sizes{}, nil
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
		done = c.asked.Load()
		if done == stop {
			return
		}
		_, _ = r.round(b, c.span, nil) // A worker is killed rather than asked to give up.
		c.done.Store(done)
		c.owner.Wake()
	}
}
