package lifecycle_test

import (
	"context"
	"encoding/json"
	"errors"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
)

func TestCloseIntoKeepsBothErrorsTheFirstOneFirst(t *testing.T) {
	noLeaks(t)
	work := func() (err error) {
		s := lifecycle.NewScope("s")
		defer s.CloseInto(&err)
		new(journal).addThen(s, "b", func() error { return errB })
		return errA
	}
	assert.EqualError(t, work(), "a failed; close s/b: b failed")
}

func TestContextGivesReleasesTheCause(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(parent *lifecycle.Scope, fill func(*lifecycle.Scope))
		want string
	}{
		"close": {func(s *lifecycle.Scope, fill func(*lifecycle.Scope)) { fill(s); _ = s.Close() }, "already closed"},
		"error in Run": {func(s *lifecycle.Scope, fill func(*lifecycle.Scope)) {
			_ = s.Run("r", func(s *lifecycle.Scope) error { fill(s); return errA })
		}, "a failed"},
		"panic in Run": {func(s *lifecycle.Scope, fill func(*lifecycle.Scope)) {
			_ = s.Run("r", func(s *lifecycle.Scope) error { fill(s); panic("boom") })
		}, "panic: boom"},
		"Goexit in Run": {func(s *lifecycle.Scope, fill func(*lifecycle.Scope)) {
			_ = s.Run("r", func(s *lifecycle.Scope) error { fill(s); runtime.Goexit(); return nil })
		}, "the function called runtime.Goexit"},
		"CloseInto": {func(s *lifecycle.Scope, fill func(*lifecycle.Scope)) { fill(s); err := errB; s.CloseInto(&err) }, "b failed"},
		"panic with deferred Close": {func(s *lifecycle.Scope, fill func(*lifecycle.Scope)) {
			defer s.Close()
			fill(s)
			panic(errA)
		}, "panic: a failed"},
		"panic with deferred CloseInto": {func(s *lifecycle.Scope, fill func(*lifecycle.Scope)) {
			defer s.CloseInto(new(error))
			fill(s)
			panic("boom")
		}, "panic: boom"},
	} {
		t.Run(name, func(t *testing.T) {
			s := checked(t).Child("s")
			var cause error
			panicked := make(chan any)
			go func() {
				defer func() { panicked <- recover() }()
				c.end(s, func(s *lifecycle.Scope) {
					inner := s.Child("crew", lifecycle.Unordered()).Child("inner")
					assert.NoError(t, inner.Context().Err())
					testenv.Must(inner.Defer("look", func() error { cause = context.Cause(inner.Context()); return nil }))
				})
			}()
			assert.Equal(t, name[:5] == "panic", testenv.Recv(t, panicked) != nil)
			assert.EqualError(t, cause, c.want)
		})
	}
}

func TestUnorderedEntriesCloseAtTheSameTime(t *testing.T) {
	s, j := checked(t).Child("s", lifecycle.Unordered()), new(journal)
	var all sync.WaitGroup
	for range 100 {
		all.Add(1)
		j.addThen(s, "e", func() error { all.Done(); all.Wait(); return errA })
	}
	assert.ErrorIs(t, testenv.Recv(t, testenv.Go(s.Close)), errA)
	assert.Len(t, j.read(), 100)
}

func TestAcquireHoldsOffClose(t *testing.T) {
	s, j, opening := checked(t).Child("s"), new(journal), newStage()
	j.add(s, "older")
	acquired := testenv.Go(func() error {
		_, err := lifecycle.Acquire(s, "late", func() (string, error) { return "late", opening.hold() }, j.release)
		return err
	})
	testenv.Recv(t, opening.entered)
	j.add(s, "newer")
	closed := testenv.Go(s.Close)
	awaitBlocked(t, 1)
	assert.Empty(t, j.String())
	close(opening.resume)
	assert.ErrorIs(t, testenv.Recv(t, acquired), lifecycle.ErrClosed)
	succeeds(t, closed)
	assert.Equal(t, "late newer older", j.String())
}

func TestAcquiredValueIsNewerThanWhatItsOpenAdded(t *testing.T) {
	s, j := checked(t).Child("s"), new(journal)
	testenv.Must(lifecycle.Acquire(s, "whole", func() (string, error) { j.add(s, "part"); return "whole", nil }, j.release))
	require.NoError(t, s.Close())
	assert.Equal(t, "whole part", j.String())
}

func TestOpenMayCloseItsOwnScope(t *testing.T) {
	top, j := checked(t).Child("top"), new(journal)
	j.add(top, "older")
	_, err := lifecycle.Acquire(top.Child("s"), "v", func() (string, error) { return "v", top.Close() }, j.release)
	assert.ErrorIs(t, err, lifecycle.ErrClosed)
	assert.Equal(t, "v older", j.String())
}

func TestLoanHoldsOffCloseUntilReturned(t *testing.T) {
	j := new(journal)
	r := j.own(checked(t), "v")
	loan := testenv.Must(r.Borrow())
	assert.Equal(t, "v", loan.Value)
	closed := testenv.Go(r.Close)
	awaitBlocked(t, 1)
	_, err := r.Borrow()
	assert.ErrorIs(t, err, lifecycle.ErrClosed)
	assert.Empty(t, j.String())
	loan.Return()
	loan.Return()
	succeeds(t, closed)
	assert.Equal(t, "v", j.String())
}

func TestCopiedLoanIsReturnedOnceWhileTracing(t *testing.T) {
	j := new(journal)
	r := j.own(checked(t), "v")
	testenv.Tracing(t, tracing.On)
	loan := testenv.Must(r.Borrow())
	twin := loan
	loan.Return()
	later := testenv.Must(r.Borrow())
	twin.Return()
	closed := testenv.Go(r.Close)
	awaitBlocked(t, 1)
	assert.Empty(t, j.String())
	later.Return()
	succeeds(t, closed)
	assert.Equal(t, "v", j.String())
}

func TestZeroValuesNeitherPanicNorCallTheUser(t *testing.T) {
	s := checked(t)
	never := func(int) error { t.Error("the function was called"); return nil }
	for _, r := range []*lifecycle.Ref[int]{nil, new(lifecycle.Ref[int])} {
		loan, borrowErr := r.Borrow()
		loan.Return()
		_, shareErr := r.Share(s)
		for _, err := range []error{r.Use(never), r.Use(never), borrowErr, shareErr} {
			assert.ErrorIs(t, err, lifecycle.ErrClosed)
		}
		assert.NoError(t, r.Close())
	}
	(*lifecycle.Loan[int])(nil).Return()
	for _, c := range []*lifecycle.Check{nil, new(lifecycle.Check)} {
		assert.Contains(t, c.Finish().String(), "nothing was checked")
	}
	for _, none := range []*lifecycle.Scope{nil, new(lifecycle.Scope)} {
		_, err := lifecycle.Acquire(none, "x", func() (int, error) { return 0, never(0) }, never)
		assert.ErrorContains(t, err, "no scope was given")
		assert.Error(t, none.DoOnThread(func() error { return never(0) }))
		assert.Equal(t, []any{lifecycle.Usage{}, "", ""}, []any{none.Usage(), none.Path(), none.Snapshot().String()})
		assert.JSONEq(t, `{"version":1,"name":"","usage":{}}`, none.Var().String())
		none.CloseInto(nil)
	}
	assert.NotPanics(t, func() {
		lifecycle.Handle{}.SetBacking(lifecycle.Backing{})
		lifecycle.Handle{}.SetInterrupt(nil)
		testenv.Must(s.Defer("x", nothing, lifecycle.OwnOption{}))
		_ = lifecycle.Report{Leaks: []lifecycle.Leak{{}}}.String() + lifecycle.Frame{}.String() + lifecycle.Memory{}.String()
	})
}

func TestDetachForgetsWithoutReleasing(t *testing.T) {
	s, j := checked(t).Child("s"), new(journal)
	r := j.own(s, "consumed")
	j.add(s, "dependent", lifecycle.DependsOn(r.Handle()))
	require.NoError(t, r.Use(func(string) error { return r.Handle().Detach() }))
	assert.ErrorIs(t, r.Use(ignore), lifecycle.ErrClosed)
	child := s.Child("child")
	j.add(child, "inner")
	require.NoError(t, child.Handle().Detach())

	require.NoError(t, s.Close())
	assert.Equal(t, "dependent", j.String())
	assert.Equal(t, "child", child.Path())
	require.NoError(t, child.Close())
	assert.Equal(t, "dependent inner", j.String())
}

func TestBadInputIsAnErrorAndLosesNothing(t *testing.T) {
	s, j := checked(t), new(journal)
	r := j.own(s, "kept")
	var none *lifecycle.Scope
	var noRef *lifecycle.Ref[int]
	var zero lifecycle.Handle
	release := func() error { j.note("released"); return nil }
	for want, errs := range map[string][]error{
		"function is nil": {
			errorOf(s.Defer("x", nil)), errorOf(s.Add("x", nil)), s.Run("x", nil), errorOf(s.Build("x", nil)), s.DoOnThread(nil), r.Use(nil),
			errorOf(lifecycle.Own(s, "x", 1, nil)), errorOf(lifecycle.Acquire(s, "x", nil, ignore[int])),
			errorOf(s.Defer("x", release, lifecycle.Interrupt(nil))), lifecycle.RunOnMainThread("x", nil),
		},
		"no scope was given": {
			errorOf(none.Defer("x", release)), errorOf(new(lifecycle.Scope).Defer("x", release)), none.Run("x", ignore),
			r.Handle().MoveTo(nil), errorOf(r.Share(nil)), none.DoOnThread(nothing),
		},
		"Handle is zero": {
			zero.MoveTo(s), zero.Detach(), zero.SetCost(lifecycle.Usage{}), zero.AddDependency(s.Handle()),
			errorOf(s.Defer("x", release, lifecycle.DependsOn(zero))),
		},
		"FDs = -1":            {errorOf(s.Defer("x", release, lifecycle.Cost(lifecycle.Usage{FDs: -1}))), r.Handle().SetCost(lifecycle.Usage{FDs: -1})},
		"cost of an entry":    {s.Handle().SetCost(lifecycle.Usage{})},
		"bad file descriptor": {errorOf(lifecycle.OwnFD(s, "x", -1))},
		"already closed":      {noRef.Use(ignore), errorOf(noRef.Share(s)), none.Child("x").Run("y", ignore), context.Cause(none.Context())},
		"context is nil":      {s.Child("x").Shutdown(nil)}, //nolint:staticcheck // the bad input
	} {
		for _, err := range errs {
			assert.ErrorContains(t, err, want)
		}
	}
	assert.Len(t, j.read(), 5, "whatever came with a release was released")
	assert.Equal(t, lifecycle.Usage{Resources: 1}, s.Usage())
	assert.NoError(t, errors.Join(zero.Close(), none.Close(), noRef.Close(), none.Shutdown(t.Context())))
}

func TestDeepTreeCloses(t *testing.T) {
	top, j := checked(t).Child("top"), new(journal)
	s := top
	for range 10_000 {
		s = s.Child("d")
	}
	j.add(s, "leaf")
	assert.Equal(t, 1, top.Usage().Resources)
	require.NoError(t, top.Close())
	assert.Equal(t, "leaf", j.String())
}

func TestSnapshotAsDataTextAndJSON(t *testing.T) {
	noLeaks(t)
	testenv.Tracing(t, tracing.On)
	s, j := lifecycle.NewScope("run", lifecycle.Limit(lifecycle.Usage{FDs: 9})), new(journal)
	defer s.Close()
	model := j.own(s, "model", lifecycle.Cost(lifecycle.Usage{Bytes: 3 << 20}))
	episode := s.Child("episode")
	testenv.Must(model.Share(episode))
	for range 3 {
		j.add(episode, "file", lifecycle.Cost(lifecycle.Usage{FDs: 1}))
	}

	snap := s.Snapshot()
	assert.Equal(t, s.Usage(), snap.Usage)
	assert.Equal(t, `run/: 4 resources, 3 descriptors, 3 MiB (limit: 9 descriptors)
  model: 3 MiB (shared)
  episode/: 4 resources, 3 descriptors, 3 MiB
    model: 3 MiB (shared)
    file ×3: 1 descriptor each`, snap.String())
	assert.Contains(t, snap.Entries[1].Stack[1].Function, t.Name())
	var back lifecycle.Snapshot
	require.NoError(t, json.Unmarshal(testenv.Must(json.Marshal(snap)), &back))
	assert.Equal(t, snap, back)
}
