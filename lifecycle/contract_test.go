package lifecycle_test

import (
	"context"
	"errors"
	"io/fs"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

var errA, errB = errors.New("a failed"), errors.New("b failed")

func TestRule1ReverseOrder(t *testing.T) {
	root, j := checked(t), new(journal)
	s, other := root.Child("s"), root.Child("other")
	moved, shared := j.add(other, "moved"), j.own(other, "shared")
	j.add(s, "a")
	child := s.Child("child")
	for _, name := range []string{"b", "c", "d", "e", "f", "g", "h", "i", "j"} {
		j.add(s, name)
	}
	j.add(child, "x")
	j.add(child, "y")
	require.NoError(t, moved.MoveTo(s))
	testenv.Must(shared.Share(s))
	require.NoError(t, other.Close())

	require.NoError(t, s.Close())
	assert.Equal(t, "shared moved j i h g f e d c b y x a", j.String())
}

func TestRule2ExactlyOnce(t *testing.T) {
	s, j := checked(t).Child("s"), new(journal)
	h := j.addThen(s, "a", func() error { return errA })
	var results []<-chan error
	for range 8 {
		results = append(results, testenv.Go(h.Close), testenv.Go(s.Close))
	}
	failures := 0
	for _, c := range results {
		if errors.Is(testenv.Recv(t, c), errA) {
			failures++
		}
	}
	assert.Equal(t, 1, failures)
	assert.Equal(t, "a", j.String())
	assert.NoError(t, h.Close())
	assert.NoError(t, s.Close())
}

func TestRule2StaleHandleNeverMeansTheNextTenant(t *testing.T) {
	s, j := checked(t), new(journal)
	stale := j.add(s, "first")
	require.NoError(t, stale.Close())
	j.add(s, "second")

	assert.NoError(t, stale.Close())
	assert.ErrorIs(t, stale.Detach(), lifecycle.ErrClosed)
	assert.ErrorIs(t, stale.MoveTo(s), lifecycle.ErrClosed)
	assert.ErrorIs(t, stale.SetCost(lifecycle.Usage{FDs: 1}), lifecycle.ErrClosed)
	assert.Equal(t, "first", j.String())
	assert.Equal(t, lifecycle.Usage{Resources: 1}, s.Usage())
}

func TestRule3DoneMeansDone(t *testing.T) {
	s, j, slow := checked(t).Child("s"), new(journal), newStage()
	j.add(s, "older")
	h := j.addThen(s, "slow", slow.hold)
	first := testenv.Go(h.Close)
	testenv.Recv(t, slow.entered)

	waiters := []<-chan error{testenv.Go(h.Close), testenv.Go(s.Close), testenv.Go(s.Close)}
	awaitBlocked(t, len(waiters))
	assert.Empty(t, j.String())
	close(slow.resume)
	succeeds(t, append(waiters, first)...)
	assert.Equal(t, "slow older", j.String())
}

func TestRule3ReleaseNeverWaitsForItself(t *testing.T) {
	kinds := map[string][]lifecycle.ScopeOption{
		"plain": nil, "on thread": {lifecycle.OnThread()},
		"unordered": {lifecycle.Unordered()}, "both": {lifecycle.Unordered(), lifecycle.OnThread()},
	}
	targets := []string{"entry", "scope", "ancestor"}
	for kind, opts := range kinds {
		for i, outer := range targets {
			for k, inner := range targets {
				t.Run(kind+"/close of "+outer+" closes "+inner, func(t *testing.T) {
					top, j := checked(t).Child("top"), new(journal)
					j.addThen(top, "oldest", func() error { return errA })
					s := top.Child("s", opts...)
					j.add(s, "sibling")
					var closers []func() error
					h := j.addThen(s, "self", func() error { return closers[k]() })
					closers = []func() error{h.Close, s.Close, top.Close}

					err := testenv.Recv(t, testenv.Go(closers[i]))
					assert.ElementsMatch(t, []string{"self", "sibling", "oldest"}[:max(i, k)+1], j.read())
					assert.Equal(t, max(i, k) == 2, errors.Is(err, errA), "the close under way reports the job that it finished")
					_ = top.Close()
				})
			}
		}
	}
}

func TestRule3SelfCloseReturnsAtOnceAndKeepsOrder(t *testing.T) {
	s, j := checked(t).Child("s"), new(journal)
	j.add(s, "a")
	h := j.addThen(s, "b", func() error {
		err := s.Close()
		assert.Error(t, s.Context().Err())
		return err
	})
	j.add(s, "c")
	require.NoError(t, h.Close())
	assert.Equal(t, "b c a", j.String())
}

func TestRule3ReleaseClosesScopeThatAnotherGoroutineIsClosing(t *testing.T) {
	s, j, slow := checked(t).Child("s"), new(journal), newStage()
	j.add(s, "older")
	h := j.addThen(s, "b", func() error { return errors.Join(slow.hold(), s.Close()) })
	early := testenv.Go(h.Close)
	testenv.Recv(t, slow.entered)
	whole := testenv.Go(s.Close)
	awaitBlocked(t, 1)
	close(slow.resume)
	succeeds(t, early, whole)
	assert.Equal(t, "b older", j.String())
}

func TestRule3ReleasesThatCloseEachOthersScopes(t *testing.T) {
	for _, opts := range [][]lifecycle.ScopeOption{nil, {lifecycle.Unordered()}, {lifecycle.OnThread()}} {
		root := checked(t)
		for range testenv.Rounds(100) {
			scopes, j := []*lifecycle.Scope{root.Child("x", opts...), root.Child("y", opts...)}, new(journal)
			var both sync.WaitGroup
			both.Add(2)
			var handles []lifecycle.Handle
			for i, s := range scopes {
				j.add(s, "older")
				handles = append(handles, j.addThen(s, "crossed", func() error {
					both.Done()
					both.Wait()
					return scopes[1-i].Close()
				}))
			}
			succeeds(t, testenv.Go(handles[0].Close), testenv.Go(handles[1].Close))
			require.Len(t, j.read(), 4)
		}
	}
}

func TestRule3ReleaseWaitsForAnUnrelatedClose(t *testing.T) {
	root, j, slow := checked(t), new(journal), newStage()
	unrelated := j.addThen(root, "unrelated", slow.hold)
	first := testenv.Go(unrelated.Close)
	testenv.Recv(t, slow.entered)
	second := testenv.Go(j.addThen(root, "waiter", unrelated.Close).Close)
	awaitBlocked(t, 1)
	close(slow.resume)
	succeeds(t, first, second)
	assert.Equal(t, "unrelated waiter", j.String())
}

func TestRule4EverythingRuns(t *testing.T) {
	noLeaks(t)
	run, j := lifecycle.NewScope("run"), new(journal)
	j.addThen(run, "log", func() error { return errB })
	j.addThen(run.Child("episode"), "assets.pk3", func() error { return errA })

	err := run.Close()
	assert.ErrorIs(t, err, errA)
	assert.ErrorIs(t, err, errB)
	assert.EqualError(t, err, "close run/episode/assets.pk3: a failed; close run/log: b failed")
}

func TestRule4FirstPanicIsRaisedAtTheEnd(t *testing.T) {
	for name, opts := range map[string][]lifecycle.ScopeOption{"plain": nil, "on thread": {lifecycle.OnThread()}} {
		t.Run(name, func(t *testing.T) {
			s, j := checked(t).Child("s", opts...), new(journal)
			j.addThen(s, "a", func() error { return errA })
			j.addThen(s, "b", func() error { panic("second") })
			j.addThen(s.Child("child"), "c", func() error { panic("first") })
			var err error
			assert.PanicsWithValue(t, "first", func() { s.CloseInto(&err) })
			assert.Equal(t, "c b a", j.String())
			assert.ErrorIs(t, err, errA)
			assert.ErrorContains(t, err, "s/b: panic: second")
			assert.NoError(t, s.Close())
		})
	}
}

func TestRule4GoexitStopsNoOtherRelease(t *testing.T) {
	for name, opts := range map[string][]lifecycle.ScopeOption{
		"plain": nil, "on thread": {lifecycle.OnThread()}, "unordered": {lifecycle.Unordered()},
	} {
		t.Run(name, func(t *testing.T) {
			s, j := checked(t).Child("s", opts...), new(journal)
			j.add(s, "a")
			for range 3 {
				j.addThen(s, "exit", func() error { runtime.Goexit(); return nil })
			}
			result := make(chan error)
			go func() {
				var err error
				defer func() { result <- err }()
				s.CloseInto(&err)
			}()
			assert.ErrorContains(t, testenv.Recv(t, result), "s/exit: the function called runtime.Goexit")
			assert.Len(t, j.read(), 4)
		})
	}
}

func TestRule4PanicInInterruptStillReleases(t *testing.T) {
	s, j, user := checked(t).Child("s"), new(journal), newStage()
	r := j.own(s, "a", lifecycle.Interrupt(func() { close(user.resume); panic("rude") }))
	used := testenv.Go(func() error { return r.Use(func(string) error { return user.hold() }) })
	testenv.Recv(t, user.entered)
	assert.PanicsWithValue(t, "rude", func() { _ = s.Close() })
	succeeds(t, used)
	assert.Equal(t, "a", j.String())
}

func TestRule5HandingOverAlwaysHandsOver(t *testing.T) {
	root := checked(t)
	closed, full := root.Child("closed"), root.Child("full", lifecycle.Limit(lifecycle.Usage{Resources: -1}))
	require.NoError(t, closed.Close())
	for s, want := range map[*lifecycle.Scope]error{closed: fs.ErrClosed, closed.Child("late"): lifecycle.ErrClosed, full: lifecycle.ErrLimit} {
		j := new(journal)
		_, err := s.Defer("deferred", func() error { j.note("deferred"); return errA })
		assert.ErrorIs(t, err, want)
		assert.ErrorIs(t, err, errA)
		_, err = lifecycle.Own(s, "owned", "owned", j.release)
		assert.ErrorIs(t, err, want)
		_, err = lifecycle.Acquire(s, "acquired", func() (string, error) { j.note("opened"); return "", nil }, j.release)
		assert.ErrorIs(t, err, want)

		kept := j.own(root, "kept")
		assert.ErrorIs(t, kept.Handle().MoveTo(s), want)
		_, err = kept.Share(s)
		assert.ErrorIs(t, err, want)
		assert.Equal(t, "deferred owned", j.String())
		assert.NoError(t, kept.Close())
		assert.Equal(t, "deferred owned kept", j.String(), "the refused share left no second owner")
	}
}

func TestRule5FailedConstructorLeavesNothing(t *testing.T) {
	s, j := checked(t).Child("s", lifecycle.Limit(lifecycle.Usage{Resources: 1})), new(journal)
	_, err := s.Build("b", func(b *lifecycle.Scope) error { j.add(b, "failed"); return errA })
	assert.ErrorIs(t, err, errA)
	assert.PanicsWithValue(t, "boom", func() {
		_, _ = s.Build("b", func(b *lifecycle.Scope) error { j.add(b, "panicked"); panic("boom") })
	})
	_, err = lifecycle.Acquire(s, "a", func() (string, error) { return "never", errB }, j.release)
	assert.ErrorIs(t, err, errB)
	assert.Panics(t, func() { _, _ = lifecycle.Acquire(s, "a", func() (string, error) { panic("boom") }, j.release) })

	assert.Equal(t, "failed panicked", j.String())
	assert.Empty(t, s.Snapshot().Entries)
	built, err := s.Build("b", func(b *lifecycle.Scope) error { j.add(b, "kept"); return nil })
	require.NoError(t, err, "the limit has been refunded")
	assert.Equal(t, 1, built.Usage().Resources)
}

func TestRule6NothingIsFreedUnderAUser(t *testing.T) {
	s, j, user := checked(t).Child("s"), new(journal), newStage()
	interrupted := make(chan struct{})
	r := j.own(s, "value", lifecycle.Interrupt(func() { close(interrupted) }))
	j.addThen(s, "newer", func() error { return r.Use(ignore) })
	used := testenv.Go(func() error { return r.Use(func(string) error { return user.hold() }) })
	testenv.Recv(t, user.entered)

	closed := testenv.Go(s.Close)
	testenv.Recv(t, interrupted)
	assert.ErrorIs(t, r.Use(ignore), lifecycle.ErrClosed)
	awaitBlocked(t, 1)
	assert.Equal(t, "newer", j.String())
	close(user.resume)
	succeeds(t, used, closed)
	assert.Equal(t, "newer value", j.String())
}

func TestRule6IdleValueIsNotInterrupted(t *testing.T) {
	j := new(journal)
	r := j.own(checked(t), "value", lifecycle.Interrupt(func() { j.note("interrupt") }))
	assert.Panics(t, func() { _ = r.Use(func(string) error { panic("boom") }) })
	require.NoError(t, r.Close())
	assert.Equal(t, "value", j.String())
}

func TestRule7DeadlineEscalates(t *testing.T) {
	s, j, stuck := checked(t).Child("s"), new(journal), newStage()
	j.add(s.Child("child"), "older", lifecycle.Interrupt(func() { j.note("interrupt") }))
	j.addThen(s, "stuck", stuck.hold, lifecycle.Interrupt(func() { close(stuck.resume) }))
	ctx, cancel := context.WithCancel(t.Context())
	done := testenv.Go(func() error { return s.Shutdown(ctx) })
	testenv.Recv(t, stuck.entered)
	assert.Empty(t, j.String())
	cancel()
	succeeds(t, done)
	assert.Subset(t, j.read(), []string{"stuck", "older"})
}

func TestRule7ExpiredContextInterruptsEverythingButSparesOtherOwners(t *testing.T) {
	root, j := checked(t), new(journal)
	s := root.Child("s")
	j.add(s.Child("child"), "a", lifecycle.Interrupt(func() { j.note("interrupt a") }))
	testenv.Must(j.own(root, "shared", lifecycle.Interrupt(func() { j.note("interrupt shared") })).Share(s))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.NoError(t, s.Shutdown(ctx))
	assert.Equal(t, []string{"interrupt a", "a"}, j.read())
}

func TestRule7DeadlineNeverSkips(t *testing.T) {
	t.Parallel()
	for _, finisher := range []string{"scope", "parent"} {
		t.Run(finisher, func(t *testing.T) {
			t.Parallel()
			parent, j, user := checked(t).Child("parent"), new(journal), newStage()
			s := parent.Child("s")
			j.addThen(s, "older", func() error { return errB })
			r := j.own(s, "busy")
			j.addThen(s, "newer", func() error { return errA })
			used := testenv.Go(func() error { return r.Use(func(string) error { return user.hold() }) })
			testenv.Recv(t, user.entered)
			ctx, cancel := context.WithCancel(t.Context())
			cancel()

			err := s.Shutdown(ctx)
			for _, want := range []error{lifecycle.ErrBusy, context.Canceled, errA} {
				assert.ErrorIs(t, err, want)
			}
			assert.ErrorContains(t, err, "parent/s/busy is in use")
			assert.Equal(t, 2, s.Usage().Resources)

			close(user.resume)
			err = map[string]*lifecycle.Scope{"scope": s, "parent": parent}[finisher].Close()
			assert.ErrorIs(t, err, errB)
			assert.NotErrorIs(t, err, errA)
			assert.Equal(t, "newer busy older", j.String())
			assert.NoError(t, errors.Join(s.Close(), parent.Close(), testenv.Recv(t, used)))
		})
	}
}

func TestRule7ShutdownFromAReleaseAndWithAPanic(t *testing.T) {
	s, j := checked(t).Child("s"), new(journal)
	j.addThen(s, "a", func() error { panic("boom") })
	j.addThen(s, "b", func() error { return s.Shutdown(t.Context()) })
	assert.PanicsWithValue(t, "boom", func() { _ = s.Shutdown(t.Context()) })
	assert.Equal(t, "b a", j.String())
}

func TestRule8ClosedEntriesCostNothing(t *testing.T) {
	root := checked(t)
	s, other := root.Child("s"), root.Child("other")
	anchor := testenv.Must(s.Defer("anchor", nothing))
	churn := func(n int) int {
		var burst []lifecycle.Handle
		for range n {
			burst = append(burst, testenv.Must(s.Defer("burst", nothing, lifecycle.DependsOn(anchor))))
			moved := testenv.Must(other.Defer("moved", nothing))
			require.NoError(t, errors.Join(moved.MoveTo(s), moved.Close(), s.Child("child").Close()))
		}
		for _, h := range burst {
			require.NoError(t, h.Close())
		}
		return lifecycle.Footprint(s)
	}
	assert.Equal(t, churn(100), churn(2000))
	assert.Len(t, s.Snapshot().Entries, 1)
}

func TestRule2DetachWhileCloseWaitsForTheUseThatConsumedIt(t *testing.T) {
	s, j := checked(t).Child("s"), new(journal)
	r := j.own(s, "consumed")
	var closed <-chan error
	require.NoError(t, r.Use(func(string) error {
		closed = testenv.Go(s.Close)
		awaitBlocked(t, 1)
		return r.Handle().Detach()
	}))
	succeeds(t, closed)
	assert.Empty(t, j.String())
}

func TestRule3TwoClosesThroughOneThread(t *testing.T) {
	s, j, user := checked(t).Child("s", lifecycle.OnThread()), new(journal), newStage()
	r := j.own(s, "v")
	used := testenv.Go(func() error { return r.Use(func(string) error { return user.hold() }) })
	testenv.Recv(t, user.entered)
	closeOnThread := func() error { defer j.note("returned"); return s.DoOnThread(r.Close) }
	first := testenv.Go(closeOnThread)
	awaitBlocked(t, 1)
	second := testenv.Go(closeOnThread)
	awaitBlocked(t, 2)
	close(user.resume)
	succeeds(t, used, first, second)
	assert.Equal(t, "v returned returned", j.String())
}

func TestRule7EscalatesOnTheCallersOwnThread(t *testing.T) {
	s, stuck := checked(t).Child("s", lifecycle.OnThread()), newStage()
	testenv.Must(s.Defer("stuck", stuck.hold, lifecycle.Interrupt(func() { close(stuck.resume) })))
	ctx, cancel := context.WithCancel(t.Context())
	done := testenv.Go(func() error { return s.DoOnThread(func() error { return s.Shutdown(ctx) }) })
	testenv.Recv(t, stuck.entered)
	cancel()
	succeeds(t, done)
}

func TestRule7ReachesLateEntriesAndInterruptsASharedValueOnce(t *testing.T) {
	s, j, late := checked(t).Child("s"), new(journal), newStage()
	child := s.Child("child")
	testenv.Must(j.own(s, "shared", lifecycle.Interrupt(func() { j.note("interrupt") })).Share(child))
	testenv.Must(s.Defer("adds more", func() error {
		_, err := child.Defer("late", late.hold, lifecycle.Interrupt(func() { close(late.resume) }))
		return err
	}))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.NoError(t, s.Shutdown(ctx))
	assert.Equal(t, "interrupt shared", j.String())
}

func TestRule2StaleHandlesAreSafeWhileTheirMemoryIsReusedElsewhere(t *testing.T) {
	root, stale := checked(t), make(chan lifecycle.Handle, 100)
	var poking sync.WaitGroup
	poking.Go(func() {
		for h := range stale {
			assert.NoError(t, h.Close())
			for _, err := range []error{h.MoveTo(root), h.Detach(), h.AddDependency(root.Handle()), root.Handle().AddDependency(h)} {
				assert.Error(t, err)
			}
		}
	})
	for range 2000 {
		s, j := root.Child("s"), new(journal)
		h := j.add(s, "a")
		require.Empty(t, j.String())
		require.NoError(t, s.Close())
		require.Equal(t, "a", j.String())
		stale <- h
	}
	close(stale)
	poking.Wait()
}

func TestRule7InterruptNeverOutlastsItsEntry(t *testing.T) {
	s, j, release, interrupt := checked(t).Child("s"), new(journal), newStage(), newStage()
	j.add(s, "older")
	j.addThen(s, "slow", release.hold, lifecycle.Interrupt(func() { _ = interrupt.hold(); j.note("interrupt") }))
	ctx, cancel := context.WithCancel(t.Context())
	done := testenv.Go(func() error { return s.Shutdown(ctx) })
	testenv.Recv(t, release.entered)
	cancel()
	testenv.Recv(t, interrupt.entered)
	close(release.resume)
	awaitBlocked(t, 1)
	close(interrupt.resume)
	_ = testenv.Recv(t, done) // On a slow machine it may have given up by now.
	require.NoError(t, s.Close())
	assert.Equal(t, "slow interrupt older", j.String())
}
