//go:build linux || darwin || windows

package shm_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
)

func guardedStore(t *testing.T, capacity int) (*lifecycle.Scope, *shm.Store) {
	testenv.Tracing(t, tracing.On)
	s := checked(t)
	return s, testenv.Must(shm.NewStore(s, int64(capacity*page)))
}

func TestSliceKeptPastCloseFaultsInAStoreWithRoomForOne(t *testing.T) {
	s, st := guardedStore(t, 2)
	skipIfLost := testenv.WatchGuard(t)
	var stale [][]byte
	for i := range 20 {
		a := testenv.Must(shm.NewArray[byte](s, shm.Shape{page + 1}, shm.In(st), shm.Name(fmt.Sprint("frame-", i))))
		assert.Equal(t, make([]byte, page+1), a.Data())
		a.Data()[page] = 1
		for j, old := range stale {
			assert.Regexp(t, fmt.Sprintf(`/frame-%d, which was closed by \S+%s`, j, t.Name()), testenv.Blame(&old[page]))
		}
		stale = append(stale, a.Data())
		require.NoError(t, a.Close())
		skipIfLost()
	}
	require.NoError(t, st.Close())
	skipIfLost()
	assert.Contains(t, testenv.Blame(&stale[0][0]), "/frame-0,", "the array is named, and not the store")
}

//go:noinline
func stopEarly(s *lifecycle.Scope) error { return s.Shutdown(context.Background()) }

func TestCloserIsKnownWhereverTheReleaseRuns(t *testing.T) {
	root, st := guardedStore(t, 4)
	skipIfLost := testenv.WatchGuard(t)
	for _, opt := range []shm.Option{nil, shm.In(st)} {
		for _, s := range []*lifecycle.Scope{root.Child("run"), root.Child("run", lifecycle.OnThread())} {
			a := testenv.Must(shm.NewArray[byte](s, shm.Shape{1}, opt))
			stale := a.Data()
			require.NoError(t, stopEarly(s))
			skipIfLost()
			assert.Regexp(t, `/run/array, which was closed by \S+stopEarly`, testenv.Blame(&stale[0]))
			for _, err := range []error{second(a.View()), second(a.At(0))} {
				assert.ErrorIs(t, err, lifecycle.ErrClosed)
				assert.ErrorContains(t, err, "stopEarly")
			}
		}
	}
}

func TestPanicOfAStaleSliceInsideUseSaysWhoseItWas(t *testing.T) {
	s, st := guardedStore(t, 1)
	first := testenv.Must(shm.NewArray[byte](s, shm.Shape{1}, shm.In(st), shm.Name(strings.Repeat("é", 200)+"\n-first")))
	stale := first.Data()
	require.NoError(t, first.Close())
	next := testenv.Must(pages(s, st, 1))
	defer func() {
		fault := recover().(runtime.Error)
		assert.Regexp(t, `^[^\n]*: that address was in \.\.\.é+\\n-first", which was closed by [^\n]*$`, fault.Error())
		assert.Equal(t, 1, strings.Count(fault.Error(), "that address"))
		assert.Implements(t, (*interface{ Addr() uintptr })(nil), fault)
	}()
	_ = next.Use(func([]byte) error { return next.Use(func(b []byte) error { b[0] = stale[0]; return nil }) })
}

func TestGuardChangesNoStatsAndNoRefusal(t *testing.T) {
	history := func(flips bool) (events []string) {
		defer tracing.Set(tracing.Set(tracing.Off))
		s := lifecycle.NewScope("s", lifecycle.Limit(lifecycle.Usage{Bytes: int64(50 * page), Mappings: 1}))
		defer func() { require.NoError(t, s.Close()) }()
		st, random := testenv.Must(shm.NewStore(s, int64(60*page), shm.Keep(int64(20*page)))), rand.New(rand.NewPCG(1, 0))
		var live []*shm.Array[byte]
		for step := range 1200 {
			if flips && step%300 == 0 {
				tracing.Set([]tracing.Mode{tracing.On, tracing.Off}[step/300%2])
			}
			a, err := pages(s, st, 1+random.IntN(8))
			if err == nil {
				require.Zero(t, a.Data()[0]|a.Data()[len(a.Data())-1])
				a.Data()[0], a.Data()[len(a.Data())-1] = 1, 1
				live = append(live, a)
			}
			for len(live) > 0 && random.IntN(2) == 0 {
				i := random.IntN(len(live))
				require.EqualValues(t, 1, live[i].Data()[0])
				require.NoError(t, live[i].Close())
				live = slices.Delete(live, i, i+1)
			}
			events = append(events, fmt.Sprint(s.Usage(), st.Stats(), resident(st), errors.Is(err, lifecycle.ErrLimit)))
		}
		return events
	}
	lifecycle.AssertNoLeaks(t)
	require.Equal(t, history(false), history(true))
}

func TestArrayFromBeforeTracingIsGuardedUntilAfterIt(t *testing.T) {
	testenv.Tracing(t, tracing.Off)
	s := checked(t)
	st := testenv.Must(shm.NewStore(s, int64(page)))
	first := testenv.Must(pages(s, st, 1))
	stale := first.Data()
	tracing.Set(tracing.On)
	require.NoError(t, first.Close())
	tracing.Set(tracing.Off)
	next := testenv.Must(pages(s, st, 1))
	assert.True(t, testenv.Faults(&stale[0]))
	require.NoError(t, next.Close())
	assert.Same(t, &stale[0], &testenv.Must(pages(s, st, 1)).Data()[0], "an untraced store stops paying for the guard")
}

func TestLeakedArrayOnReusedPagesIsOneEntry(t *testing.T) {
	s, st := guardedStore(t, 1)
	check := lifecycle.StartCheck(lifecycle.Patience(0))
	require.NoError(t, testenv.Must(pages(s, st, 1)).Close())
	testenv.Must(shm.NewArray[byte](s, shm.Shape{1}, shm.In(st), shm.Name("leaked")))
	report := check.Finish()
	require.Len(t, report.Leaks, 1, report)
	assert.Equal(t, []string{t.Name() + "/leaked"}, report.Leaks[0].Names)
}

func TestGuardIsNoGrowth(t *testing.T) {
	s, st := guardedStore(t, 1)
	lifecycle.AssertNoGrowth(t, func() { testenv.Check(testenv.Must(pages(s, st, 1)).Close()) })
}

func TestDetachedArrayDoesNotOutliveItsStore(t *testing.T) {
	s, st := guardedStore(t, 1)
	require.NoError(t, testenv.Must(pages(s, st, 1)).Close())
	require.NoError(t, testenv.Must(pages(s, st, 1)).Handle().Detach())
}

func TestGuardGivesWayWhenItsCallsFail(t *testing.T) {
	testenv.Tracing(t, tracing.On)
	testenv.FailEveryCall(t, func(s *lifecycle.Scope) error {
		st, errs := shm.NewStore(s, int64(page))
		for n := 0; st != nil && n < 3; n++ {
			a, err := pages(s, st, 1)
			if err == nil {
				assert.Zero(t, a.Data()[0])
				a.Data()[0] = 1
			}
			errs = errors.Join(errs, err, a.Close())
		}
		return errs
	}, nil)
}

func BenchmarkReusedArray(b *testing.B) {
	for _, n := range []int{1, 256} {
		for _, mode := range []tracing.Mode{tracing.Off, tracing.On} {
			b.Run(fmt.Sprintf("pages=%d/traced=%t", n, mode == tracing.On), func(b *testing.B) {
				testenv.Tracing(b, mode)
				s := lifecycle.NewTestScope(b)
				st := testenv.Must(shm.NewStore(s, 1<<24))
				for b.Loop() {
					testenv.Check(testenv.Must(pages(s, st, n)).Close())
				}
			})
		}
	}
}
