package pool_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/pool"
)

var roles = map[string]func([]string){"allocations": printAllocations}

func TestMain(m *testing.M) {
	testenv.Play(roles)
	lifecycle.VerifyTestMain(m)
}

var errBroken = errors.New("broken")

type value struct {
	id, resets int
	busy       atomic.Bool
	released   atomic.Bool
	closeErr   error
}

type fixture struct {
	*testing.T
	*pool.Pool[*value]
	scope      *lifecycle.Scope
	made, live atomic.Int64
}

// setup begins a test: it checks for leaks, and returns a pool.
func setup(t *testing.T, c pool.Config[*value], opts ...lifecycle.ScopeOption) *fixture {
	lifecycle.AssertNoLeaks(t)
	return newFixture(t, c, opts...)
}

// newFixture fills in New. One that is given runs after the value has its resource.
func newFixture(t *testing.T, c pool.Config[*value], opts ...lifecycle.ScopeOption) *fixture {
	f := &fixture{T: t, scope: lifecycle.NewTestScope(t)}
	if len(opts) > 0 {
		f.scope = f.scope.Child("inner", opts...)
	}
	then := c.New
	c.New = func(ctx context.Context, s *lifecycle.Scope) (*value, error) {
		v := &value{id: int(f.made.Add(1))}
		assert.LessOrEqual(t, f.live.Add(1), int64(c.Max))
		_, err := s.Defer("resource", func() error { f.live.Add(-1); v.released.Store(true); return v.closeErr })
		if err == nil && then != nil {
			_, err = then(ctx, s)
		}
		return v, err
	}
	f.Pool = testenv.Must(pool.New(f.scope, c))
	return f
}

func (f *fixture) get() pool.Lease[*value] { return testenv.Must(f.Get(f.Context(), f.scope)) }

func (f *fixture) getError() error { _, err := f.Get(f.Context(), f.scope); return err }

func (f *fixture) awaitWaiters(n int) {
	testenv.Until(f.T, "they queue", func() bool { return f.Stats().Waiting == n })
}

func TestLeaseGoesBackResetWhenItsScopeCloses(t *testing.T) {
	f := setup(t, pool.Config[*value]{Max: 2, Reset: func(v *value) error { v.resets++; return nil }})
	var stale pool.Lease[*value]
	for round := range 3 {
		require.NoError(t, f.scope.Run("episode", func(s *lifecycle.Scope) error {
			lease := testenv.Must(f.Get(t.Context(), s))
			assert.Equal(t, []int{1, round}, []int{lease.Value().id, lease.Value().resets})
			assert.Nil(t, stale.Value())
			assert.ErrorIs(t, stale.Use(func(*value) error { return nil }), lifecycle.ErrClosed)
			err := stale.Discard()
			stale = lease
			return err
		}))
	}
	assert.Equal(t, pool.Stats{Idle: 1, Leases: 3, Created: 1}, f.Stats())
}

func TestValueIsDiscardedWhenAskedUnfitOrWornOut(t *testing.T) {
	for name, c := range map[string]struct {
		config pool.Config[*value]
		end    func(pool.Lease[*value]) error
		want   string
	}{
		"discard":      {end: pool.Lease[*value].Discard},
		"use limit":    {config: pool.Config[*value]{MaxUses: 1}},
		"failed check": {config: pool.Config[*value]{Check: func(*value) error { return errBroken }}},
		"check panics": {config: pool.Config[*value]{Check: func(*value) error { panic("boom") }}},
		"failed reset": {config: pool.Config[*value]{Reset: func(v *value) error { return map[int]error{1: errBroken}[v.id] }}, want: "pool lease: Reset: broken"},
		"reset panics": {config: pool.Config[*value]{Reset: func(*value) error { panic(errBroken) }}, want: "Reset panicked: broken"},
	} {
		t.Run(name, func(t *testing.T) {
			if c.config.Max = 1; c.end == nil {
				c.end = pool.Lease[*value].Close
			}
			f := setup(t, c.config)
			lease := f.get()
			first := lease.Value()
			if err := c.end(lease); c.want == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, c.want)
			}
			assert.Equal(t, 2, f.get().Value().id)
			assert.True(t, first.released.Load())
			assert.EqualValues(t, 1, f.Stats().Discarded)
			assert.NoError(t, f.Close())
		})
	}
}

func TestIdleLimitsAndErrorsWithNoCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := setup(t, pool.Config[*value]{Max: 3, MaxIdle: 2, MaxIdleTime: time.Minute})
		leases := []pool.Lease[*value]{f.get(), f.get(), f.get()}
		leases[0].Value().closeErr = errBroken
		for _, lease := range leases {
			require.NoError(t, lease.Close())
			time.Sleep(10 * time.Second) // on the bubble's clock
		}
		time.Sleep(15 * time.Second)
		for _, want := range []int64{2, 1, 0} { // at 55, 65 and 75 seconds
			time.Sleep(10 * time.Second)
			assert.Equal(t, want, f.live.Load())
		}
		assert.ErrorIs(t, f.Close(), errBroken)
	})
}

func TestFailedConstructorFreesItsPlace(t *testing.T) {
	calls := 0
	f := setup(t, pool.Config[*value]{Max: 1, New: func(context.Context, *lifecycle.Scope) (*value, error) {
		if calls++; calls == 2 {
			panic("boom")
		}
		return nil, map[int]error{1: errBroken}[calls]
	}})
	assert.ErrorIs(t, f.getError(), errBroken)
	assert.ErrorContains(t, f.getError(), "New panicked: boom")
	assert.Equal(t, 3, f.get().Value().id)
	assert.Equal(t, pool.Stats{InUse: 1, Leases: 1, Created: 1, Failed: 2}, f.Stats())
}

func TestWaitersAreServedInOrderAndMayGiveUp(t *testing.T) {
	f := setup(t, pool.Config[*value]{Max: 1})
	held, order := f.get(), make(chan int, 5)
	ctx, cancel := context.WithCancel(t.Context())
	borrower := f.scope.Child("borrower")
	var results []<-chan error
	for i := range 5 {
		ctx, s := map[bool]context.Context{true: ctx, false: t.Context()}[i == 1], map[bool]*lifecycle.Scope{true: borrower, false: f.scope}[i == 3]
		results = append(results, testenv.Go(func() error {
			lease, err := f.Get(ctx, s)
			if err == nil {
				order <- i
			}
			return errors.Join(err, lease.Close())
		}))
		f.awaitWaiters(i + 1)
	}
	cancel()
	require.NoError(t, borrower.Close())
	assert.ErrorIs(t, testenv.Recv(t, results[1]), context.Canceled)
	assert.ErrorIs(t, testenv.Recv(t, results[3]), lifecycle.ErrClosed)
	require.NoError(t, held.Close())
	for _, i := range []int{0, 2, 4} {
		assert.Equal(t, i, testenv.Recv(t, order))
		assert.NoError(t, testenv.Recv(t, results[i]))
	}
}

func TestCloseEndsValuesBeingBuiltAndBoundsStarts(t *testing.T) {
	building := make(chan struct{})
	f := setup(t, pool.Config[*value]{Max: 5, MaxStarting: 2, New: func(ctx context.Context, s *lifecycle.Scope) (*value, error) {
		building <- struct{}{}
		<-ctx.Done()
		return nil, nil // finishes after Close began
	}})
	var results []<-chan error
	for range 5 {
		results = append(results, testenv.Go(f.getError))
	}
	testenv.Recv(t, building)
	testenv.Recv(t, building)
	f.awaitWaiters(3)
	require.NoError(t, f.Close())
	assert.Zero(t, f.live.Load())
	for _, c := range append(results, testenv.Go(f.getError)) {
		assert.ErrorIs(t, testenv.Recv(t, c), lifecycle.ErrClosed)
	}
}

func TestCloseEndsLeasesButNeverUnderAUser(t *testing.T) {
	inside, woken := make(chan struct{}), make(chan struct{})
	f := setup(t, pool.Config[*value]{Max: 2, Interrupt: func(*value) { close(woken) }})
	f.get()
	lease := f.get()
	used := testenv.Go(func() error {
		return lease.Use(func(v *value) error {
			close(inside)
			<-woken
			assert.False(t, v.released.Load())
			return nil
		})
	})
	testenv.Recv(t, inside)
	require.NoError(t, f.Close())
	require.NoError(t, testenv.Recv(t, used))
	assert.Zero(t, f.live.Load())
	lifecycle.AssertEmpty(t, f.scope)
}

func TestConstructorMayCloseThePool(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, opts ...lifecycle.ScopeOption) {
		var f *fixture
		f = setup(t, pool.Config[*value]{Max: 1, New: func(context.Context, *lifecycle.Scope) (*value, error) { return nil, f.Close() }}, opts...)
		assert.ErrorIs(t, f.getError(), lifecycle.ErrClosed)
		assert.Zero(t, f.live.Load())
	})
}

func TestBadInput(t *testing.T) {
	f := setup(t, pool.Config[*value]{Max: 1})
	build := func(context.Context, *lifecycle.Scope) (int, error) { return 0, nil }
	for want, c := range map[string]pool.Config[int]{"New is nil": {Max: 1}, "Max is 0": {New: build}, "negative": {New: build, Max: 1, MaxUses: -1}} {
		_, err := pool.New(f.scope, c)
		assert.ErrorContains(t, err, want)
	}
	_, err := f.Get(t.Context(), f.scope.Child("full", lifecycle.Limit(lifecycle.Usage{Resources: -1})))
	assert.ErrorIs(t, err, lifecycle.ErrLimit)
	_, err = f.Get(t.Context(), nil)
	assert.ErrorContains(t, err, "no scope")
	assert.ErrorContains(t, f.get().Use(nil), "is nil")
	assert.EqualValues(t, 1, f.made.Load(), "the refused leases went back")
}

func TestRefusedGetSpendsNothing(t *testing.T) {
	f := setup(t, pool.Config[*value]{Max: 1, MaxUses: 2, Reset: func(v *value) error { v.resets++; return nil }})
	closed, full := f.scope.Child("closed"), f.scope.Child("full", lifecycle.Limit(lifecycle.Usage{Resources: -1}))
	require.NoError(t, closed.Close())
	refuse := func(borrowers ...*lifecycle.Scope) {
		for _, borrower := range borrowers {
			lease, err := f.Get(t.Context(), borrower)
			assert.Error(t, err)
			assert.Zero(t, lease)
		}
	}
	refuse(nil, new(lifecycle.Scope), closed)
	assert.Zero(t, f.Stats(), "New has not been called")
	refuse(full)
	require.NoError(t, f.get().Close())
	refuse(nil, new(lifecycle.Scope), closed, full)
	v := f.get().Value()
	assert.Equal(t, []int{1, 1}, []int{v.id, v.resets})
	assert.Equal(t, pool.Stats{InUse: 1, Leases: 2, Created: 1}, f.Stats())
}

func TestNilAndZeroValuesDoNothing(t *testing.T) {
	f := setup(t, pool.Config[*value]{Max: 1})
	for _, p := range []*pool.Pool[int]{nil, {}} {
		_, err := p.Get(t.Context(), f.scope)
		assert.ErrorIs(t, err, fs.ErrInvalid)
		assert.Zero(t, p.Stats())
		assert.Zero(t, p.Handle())
		assert.NoError(t, p.Close())
	}
	var lease pool.Lease[int]
	assert.ErrorIs(t, lease.Use(func(int) error { panic("called") }), lifecycle.ErrClosed)
	assert.Zero(t, lease.Value())
	assert.Zero(t, lease.Handle())
	assert.NoError(t, errors.Join(lease.Close(), lease.Discard()))

	_, err := pool.New(f.scope, pool.Config[int]{})
	assert.ErrorContains(t, err, "New is nil")
	_, err = pool.New(nil, pool.Config[int]{Max: 1, New: func(context.Context, *lifecycle.Scope) (int, error) { panic("called") }})
	assert.ErrorContains(t, err, "no scope")
	var noContext context.Context
	_, err = f.Get(noContext, f.scope)
	assert.ErrorContains(t, err, "context is nil")
	assert.Zero(t, f.Stats())
}

func TestRandomUseNeverSharesOrLosesAValue(t *testing.T) {
	for seed := range uint64(max(testenv.Rounds(12), 4)) { // The seed picks one of four configurations.
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			var checks atomic.Int64
			c := pool.Config[*value]{
				Max: 3, MaxStarting: 2, MaxUses: 9, MaxIdleTime: 20 * time.Microsecond,
				Check: func(*value) error { return map[int64]error{0: errBroken}[checks.Add(1)%7] },
			}
			var opts []lifecycle.ScopeOption
			if seed&1 != 0 {
				c.Reset, c.Interrupt = func(*value) error { return nil }, func(*value) {}
			}
			if seed&2 != 0 {
				opts = append(opts, lifecycle.OnThread())
			}
			f := setup(t, c, opts...)
			var wg sync.WaitGroup
			for worker := range uint64(8) {
				wg.Go(func() {
					random := rand.New(rand.NewPCG(seed, worker))
					for range 100 {
						ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(2000))*time.Microsecond)
						err := f.scope.Run("job", func(s *lifecycle.Scope) error { return job(ctx, f, s, random) })
						cancel()
						assert.True(t, err == nil || errors.Is(err, lifecycle.ErrClosed) || errors.Is(err, context.DeadlineExceeded), err)
					}
					assert.NoError(t, f.Close())
					assert.Zero(t, f.live.Load())
				})
			}
			wg.Wait()
			stats := f.Stats()
			assert.Zero(t, stats.Idle+stats.InUse+stats.Starting+stats.Waiting)
			assert.Equal(t, f.made.Load(), stats.Created+stats.Failed)
		})
	}
}

func job(ctx context.Context, f *fixture, s *lifecycle.Scope, random *rand.Rand) error {
	lease, err := f.Get(ctx, s)
	if err != nil {
		return err
	}
	if random.IntN(10) == 0 {
		return lease.Discard()
	}
	return lease.Use(func(v *value) error {
		assert.False(f, v.busy.Swap(true) || v.released.Load())
		v.busy.Store(false)
		return nil
	})
}

func TestBlockedResetOrCheckIsWoken(t *testing.T) { inBothPlaces(t, blockedResetOrCheckIsWoken) }

func blockedResetOrCheckIsWoken(t *testing.T, opts ...lifecycle.ScopeOption) {
	expired, cancel := context.WithCancel(t.Context())
	cancel()
	for _, by := range []string{"the pool's Close", "the borrower's deadline", "the context of Get"} {
		t.Run(by, func(t *testing.T) {
			inside, woken := make(chan struct{}), make(chan struct{})
			enter := sync.OnceFunc(func() { close(inside) })
			hang := func(*value) error { enter(); <-woken; return nil }
			c := pool.Config[*value]{Max: 1, Reset: hang, Interrupt: func(*value) { close(woken) }}
			if by == "the context of Get" {
				c.Reset, c.Check = nil, hang
			}
			f := setup(t, c, opts...)
			borrower := f.scope.Child("borrower")
			testenv.Must(f.Get(t.Context(), borrower))
			ctx, giveUp := context.WithCancel(t.Context())
			defer giveUp()
			done := testenv.Go(func() error { _ = borrower.Close(); _, err := f.Get(ctx, f.scope); return err })
			testenv.Recv(t, inside)
			switch by {
			case "the pool's Close":
				require.NoError(t, f.Close())
			case "the borrower's deadline":
				require.NoError(t, borrower.Shutdown(expired))
			default:
				giveUp()
			}
			assert.Equal(t, by == "the borrower's deadline", testenv.Recv(t, done) == nil)
			assert.Zero(t, f.Stats().Idle)
		})
	}
}

func TestIdleValueThatADependencyClosedIsNotLent(t *testing.T) {
	var device *lifecycle.Scope
	f := setup(t, pool.Config[*value]{Max: 1, New: func(_ context.Context, s *lifecycle.Scope) (*value, error) {
		return nil, s.Handle().AddDependency(device.Handle())
	}})
	device = f.scope.Child("device")
	require.NoError(t, errors.Join(f.get().Close(), device.Close()))
	device = f.scope.Child("device")
	assert.Equal(t, 2, f.get().Value().id)
}
