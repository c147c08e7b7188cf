//go:build linux || darwin || windows

package lifecycle_test

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
)

var firstThread = sys.ThreadID() // Packages are initialised on it.

func threadOf(s *lifecycle.Scope) (tid int) {
	testenv.Check(s.DoOnThread(func() error { tid = sys.ThreadID(); return nil }))
	return tid
}

func TestOnThreadOpensAndReleasesOnOneThread(t *testing.T) {
	s := checked(t).Child("gl", lifecycle.OnThread())
	tid, j := threadOf(s), new(journal)
	here := func() (int, error) { j.note(fmt.Sprint(sys.ThreadID() == tid)); return 0, nil }
	release := func(int) error { _, err := here(); return err }
	child := s.Child("child", lifecycle.Unordered())
	early := testenv.Must(lifecycle.Acquire(child, "early", here, release))
	for range 2 {
		testenv.Must(lifecycle.Acquire(child, "late", here, release))
	}
	_, err := lifecycle.Own(s.Child("full", lifecycle.Limit(lifecycle.Usage{Resources: -1})), "refused", 0, release)
	assert.ErrorIs(t, err, lifecycle.ErrLimit)
	require.NoError(t, s.DoOnThread(func() error { assert.Equal(t, tid, threadOf(child)); return nil }))
	succeeds(t, testenv.Go(early.Close), testenv.Go(s.Close))

	assert.Equal(t, "true true true true true true true", j.String())
	assert.ErrorIs(t, s.DoOnThread(nothing), lifecycle.ErrClosed)
}

func TestThreadSurvivesPanicAndGoexit(t *testing.T) {
	s := checked(t).Child("s", lifecycle.OnThread())
	tid := threadOf(s)
	assert.PanicsWithValue(t, "boom", func() { _ = s.DoOnThread(func() error { panic("boom") }) })
	returned := make(chan bool)
	go func() {
		ok := false
		defer func() { returned <- ok }()
		_ = s.DoOnThread(func() error { runtime.Goexit(); return nil })
		ok = true
	}()
	assert.False(t, testenv.Recv(t, returned))
	assert.Equal(t, tid, threadOf(s))
}

func TestThreadRunsReleasesWhileItWaitsInClose(t *testing.T) {
	s, j, user := checked(t).Child("s", lifecycle.OnThread()), new(journal), newStage()
	r := j.own(s, "v")
	used := testenv.Go(func() error { return r.Use(func(string) error { return user.hold() }) })
	testenv.Recv(t, user.entered)
	first := testenv.Go(r.Close)
	awaitBlocked(t, 1)
	second := testenv.Go(func() error { return s.DoOnThread(s.Close) })
	awaitBlocked(t, 2)
	close(user.resume)
	succeeds(t, used, first, second)
	assert.Equal(t, "v", j.String())
}

func TestShutdownFromTheScopesOwnThread(t *testing.T) {
	s, j := checked(t).Child("s", lifecycle.OnThread()), new(journal)
	j.add(s, "a")
	require.NoError(t, s.DoOnThread(func() error { return s.Shutdown(t.Context()) }))
	assert.Equal(t, "a", j.String())
}

func TestNothingMovesToAnotherThread(t *testing.T) {
	root := checked(t)
	x, y := root.Child("x", lifecycle.OnThread()), root.Child("y", lifecycle.OnThread())
	r := new(journal).own(x, "v")
	_, shareErr := r.Share(y)
	for _, err := range []error{r.Handle().MoveTo(y), r.Handle().MoveTo(root), shareErr, x.Child("c").Handle().Detach()} {
		assert.ErrorContains(t, err, "not on the same thread")
	}
	assert.NoError(t, errors.Join(r.Handle().MoveTo(x.Child("c")), x.Handle().MoveTo(y)))
	assert.NotEqual(t, threadOf(x), threadOf(y))
}

func init() {
	roles["main thread"] = func([]string) {
		onMain := func() error { fmt.Print(sys.ThreadID() == firstThread, " "); return nil }
		fmt.Print(lifecycle.RunOnMainThread("main", func(s *lifecycle.Scope) error {
			testenv.Must(s.Defer("window", onMain))
			testenv.Check(<-testenv.Go(func() error { return s.DoOnThread(onMain) }))
			return errA
		}))
	}
}

func TestRunOnMainThread(t *testing.T) {
	noLeaks(t)
	assert.ErrorContains(t, lifecycle.RunOnMainThread("main", ignore), "runtime.LockOSThread in an init function")
	testenv.Native(t)
	assert.Equal(t, "true true a failed", string(testenv.Must(testenv.Command("main thread").Output())))
}

func TestEveryCloseOnAThreadMeansDone(t *testing.T) {
	for _, what := range []string{"ref", "scope", "unordered scope", "release that waits"} {
		t.Run(what, func(t *testing.T) {
			gpu, j, slow := checked(t).Child("gpu", lifecycle.OnThread()), new(journal), newStage()
			s := gpu.Child("s", map[string]lifecycle.ScopeOption{"unordered scope": lifecycle.Unordered()}[what])
			testenv.Must(s.Defer("other", nothing))
			closeIt, used := s.Close, testenv.Go(nothing)
			if what == "release that waits" {
				testenv.Must(s.Defer("v", func() error {
					return wait.OffThread(func() error { defer j.note("v"); return slow.hold() })
				}))
			} else {
				r := j.own(s, "v")
				used = testenv.Go(func() error { return r.Use(func(string) error { return slow.hold() }) })
				testenv.Recv(t, slow.entered)
				if what == "ref" {
					closeIt = r.Close
				}
			}
			results := []<-chan error{used}
			for range 3 {
				entered := make(chan struct{})
				results = append(results, testenv.Go(func() error {
					return gpu.DoOnThread(func() error { close(entered); defer j.note("returned"); return closeIt() })
				}))
				testenv.Recv(t, entered)
			}
			require.NoError(t, gpu.DoOnThread(nothing)) // The last of them is waiting too.
			close(slow.resume)
			succeeds(t, results...)
			assert.Equal(t, "v returned returned returned", j.String())
		})
	}
}

func TestCloseThatHasLeftAThreadStillReleasesOnIt(t *testing.T) {
	root, user := checked(t), newStage()
	gpu, tid := root.Child("gpu", lifecycle.OnThread()), 0
	r := testenv.Must(lifecycle.Own(root, "v", 0, func(int) error { tid = sys.ThreadID(); return errA }))
	used := testenv.Go(func() error { return r.Use(func(int) error { return user.hold() }) })
	testenv.Recv(t, user.entered)
	closed := testenv.Go(func() error { return gpu.DoOnThread(r.Close) })
	awaitBlocked(t, 1)
	close(user.resume)
	assert.ErrorIs(t, testenv.Recv(t, closed), errA)
	succeeds(t, used)
	assert.Equal(t, threadOf(gpu), tid)
}

func TestCloseGivesWayToAUserBeneathItOnTheThread(t *testing.T) {
	root, j, other := checked(t), new(journal), newStage()
	gpu, helper := root.Child("gpu", lifecycle.OnThread()), root.Child("helper", lifecycle.OnThread())
	r := j.own(gpu, "v")
	used := testenv.Go(func() error {
		return gpu.DoOnThread(func() error { return r.Use(func(string) error { return helper.DoOnThread(other.hold) }) })
	})
	testenv.Recv(t, other.entered)
	closed := testenv.Go(func() error { return gpu.DoOnThread(r.Close) })
	awaitBlocked(t, 1)
	close(other.resume)
	err := testenv.Recv(t, closed)
	assert.ErrorIs(t, err, lifecycle.ErrBusy)
	assert.ErrorContains(t, err, "gpu/v is in use")
	assert.Equal(t, "v", j.String())
	succeeds(t, used)
}

func TestTwoThreadsMayCallEachOtherAtOnce(t *testing.T) {
	root := checked(t)
	scopes := []*lifecycle.Scope{root.Child("x", lifecycle.OnThread()), root.Child("y", lifecycle.OnThread())}
	var both sync.WaitGroup
	both.Add(2)
	cross := func(i int) <-chan error {
		return testenv.Go(func() error {
			return scopes[i].DoOnThread(func() error { both.Done(); both.Wait(); return scopes[1-i].DoOnThread(nothing) })
		})
	}
	succeeds(t, cross(0), cross(1))
}
