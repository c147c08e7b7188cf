//go:build linux || darwin

package stalls

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/pool"
)

// A poolStall stands for a call into a hung service. Like the library's own calls,
// it lets a thread go on serving.
type poolStall struct {
	entered atomic.Bool
	over    wait.Event
}

// newPoolStall returns a stall that the scene waits for, and ends after the call.
func newPoolStall(s *scene) *poolStall {
	stall := new(poolStall)
	s.reached = stall.entered.Load
	s.afterCall(stall.over.Set)
	return stall
}

func (p *poolStall) hold() error {
	p.entered.Store(true)
	return wait.For(&p.over, wait.Exits{})
}

// release is hold as a release, which stays off a thread as the library's own do.
func (p *poolStall) release() error { return wait.OffThread(p.hold) }

func awaitEnd(ctx context.Context) error { return wait.For(new(wait.Event), wait.Exits{Context: ctx}) }

var errUnfitValue = errors.New("unfit")

// newPool returns a pool of one value, which is trivial unless c has a New.
func newPool(home *lifecycle.Scope, c pool.Config[int]) *pool.Pool[int] {
	if c.New == nil {
		c.New = func(context.Context, *lifecycle.Scope) (int, error) { return 1, nil }
	}
	c.Max = 1
	return testenv.Must(pool.New(home, c))
}

// poolGetStalls each return a pool in home on which the next Get blocks.
var poolGetStalls = []struct {
	name  string
	stage func(s *scene, home *lifecycle.Scope) *pool.Pool[int]
}{
	{"every value is lent", func(s *scene, home *lifecycle.Scope) *pool.Pool[int] {
		p := newPool(home, pool.Config[int]{})
		testenv.Must(p.Get(s.ctx, s.outer))
		return p
	}},
	{"New is slow", func(s *scene, home *lifecycle.Scope) *pool.Pool[int] {
		return newPool(home, pool.Config[int]{New: func(ctx context.Context, _ *lifecycle.Scope) (int, error) {
			return 0, awaitEnd(ctx)
		}})
	}},
	{"Check is stuck", func(s *scene, home *lifecycle.Scope) *pool.Pool[int] {
		stall := newPoolStall(s)
		p := newPool(home, pool.Config[int]{
			Check:     func(int) error { return stall.hold() },
			Interrupt: func(int) { stall.over.Set() },
			New: func(ctx context.Context, _ *lifecycle.Scope) (int, error) {
				if !stall.entered.Load() {
					return 1, nil
				}
				// Shutdown interrupts before it closes, so Get may come this far.
				return 0, awaitEnd(ctx)
			},
		})
		require.NoError(s, testenv.Must(p.Get(s.ctx, s.outer)).Close())
		return p
	}},
	{"an unfit value is stuck in its release", func(s *scene, home *lifecycle.Scope) *pool.Pool[int] {
		stall := newPoolStall(s)
		p := newPool(home, pool.Config[int]{
			Check: func(int) error { return errUnfitValue },
			New: func(_ context.Context, v *lifecycle.Scope) (int, error) {
				return 1, second(v.Defer("service", stall.release))
			},
		})
		require.NoError(s, testenv.Must(p.Get(s.ctx, s.outer)).Close())
		return p
	}},
	{"what a failed New left is stuck in its release", func(s *scene, home *lifecycle.Scope) *pool.Pool[int] {
		stall := newPoolStall(s)
		return newPool(home, pool.Config[int]{New: func(_ context.Context, v *lifecycle.Scope) (int, error) {
			return 0, errors.Join(errUnfitValue, second(v.Defer("service", stall.release)))
		}})
	}},
}

// poolRowsOfGet has the owner be the pool's scope, and then the borrower.
func poolRowsOfGet() (rows []row) {
	for _, stall := range poolGetStalls {
		rows = append(rows, row{"Pool.Get", stall.name, byContext | byOwner, func(s *scene) func() error {
			p := stall.stage(s, s.scope)
			return func() error { return second(p.Get(s.ctx, s.outer)) }
		}}, row{"Pool.Get for the owner", stall.name, byOwner, func(s *scene) func() error {
			p := stall.stage(s, s.outer)
			return func() error { return second(p.Get(s.ctx, s.scope)) }
		}})
	}
	return rows
}

func TestPool(t *testing.T) {
	runRows(t, append(poolRowsOfGet(),
		row{"Pool.Get", "the pool's thread is busy", byContext | byOwner, func(s *scene) func() error {
			gpu := s.scope.Child("gpu", lifecycle.OnThread())
			p := newPool(gpu, pool.Config[int]{})
			began, over := make(chan struct{}), make(chan struct{})
			s.afterCall(func() { close(over) })
			testenv.Go(func() error { return gpu.DoOnThread(func() error { close(began); <-over; return nil }) })
			testenv.Recv(s, began)
			return func() error { return second(p.Get(s.ctx, s.outer)) }
		}},
		row{"Lease.Use", "the value does not answer", byOwner, func(s *scene) func() error {
			stall := newPoolStall(s)
			lease := testenv.Must(newPool(s.outer, pool.Config[int]{Interrupt: func(int) { stall.over.Set() }}).Get(s.ctx, s.scope))
			s.want = nil
			return func() error { return lease.Use(func(int) error { return stall.hold() }) }
		}},
		row{"Lease.Close", "Reset is stuck", byOwner, func(s *scene) func() error {
			stall := newPoolStall(s)
			p := newPool(s.scope, pool.Config[int]{Reset: func(int) error { return stall.hold() }, Interrupt: func(int) { stall.over.Set() }})
			s.want = nil
			return testenv.Must(p.Get(s.ctx, s.outer)).Close
		}},
		row{"Lease.Close", "a user is stuck until the value is killed", byShutdown, func(s *scene) func() error {
			killed, using := make(chan struct{}), make(chan struct{})
			kill := sync.OnceFunc(func() { close(killed) })
			s.afterCall(kill)
			lease := testenv.Must(newPool(s.outer, pool.Config[int]{New: func(_ context.Context, v *lifecycle.Scope) (int, error) {
				return 1, second(v.Defer("service", func() error { return nil }, lifecycle.Interrupt(kill)))
			}}).Get(s.ctx, s.scope))
			testenv.Go(func() error { return lease.Use(func(int) error { close(using); <-killed; return nil }) })
			testenv.Recv(s, using)
			s.want = nil
			return lease.Close
		}},
		row{"Lease.Discard", "the value is stuck in its release", byShutdown, func(s *scene) func() error {
			stall := newPoolStall(s)
			p := newPool(s.outer, pool.Config[int]{New: func(_ context.Context, v *lifecycle.Scope) (int, error) {
				return 1, second(v.Defer("service", stall.release, lifecycle.Interrupt(stall.over.Set)))
			}})
			s.want = nil
			return testenv.Must(p.Get(s.ctx, s.scope)).Discard
		}},
		row{"Pool.Close", "a value is stuck in its release", byShutdown, func(s *scene) func() error {
			stall := newPoolStall(s)
			p := newPool(s.scope, pool.Config[int]{New: func(_ context.Context, v *lifecycle.Scope) (int, error) {
				return 1, second(v.Defer("service", stall.release, lifecycle.Interrupt(stall.over.Set)))
			}})
			testenv.Must(p.Get(s.ctx, s.outer))
			s.want = nil
			return p.Close
		}},
	))
}
