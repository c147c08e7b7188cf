//go:build linux || darwin

package stalls

import (
	"bytes"
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm/worker"
)

// slowStartVar names a file. While that exists, a new worker does not reach Main.
const slowStartVar = "STALLS_SLOW_START"

func TestMain(m *testing.M) {
	if _, err := os.Stat(os.Getenv(slowStartVar)); err == nil {
		time.Sleep(time.Hour)
	}
	worker.Main()
	testenv.ShareSettings()
	testenv.OverlapWaits()
	lifecycle.VerifyTestMain(m)
}

// An exit is a way out of a wait, or a set of them.
type exit uint8

const (
	byContext  exit = 1 << iota // the caller's context is cancelled
	byClose                     // the owner's Close is called
	byShutdown                  // the owner's Shutdown is called, and its deadline has passed
	byTimeout                   // a timeout that the user has set runs out

	byOwner = byClose | byShutdown
)

var exits = []struct {
	exit
	name string
	want error
}{
	{byContext, "context", context.Canceled},
	{byClose, "Close", lifecycle.ErrClosed},
	{byShutdown, "Shutdown", lifecycle.ErrClosed},
	{byTimeout, "timeout", os.ErrDeadlineExceeded},
}

// A row is one call that blocks, and one way in which its peer stalls.
type row struct {
	call, stall string
	exits       exit

	// stage stalls the peer, and returns the call. It runs on the test's goroutine.
	stage func(*scene) (call func() error)
}

// A scene is one run of a row. The harness fills in the first group of fields, and
// the row's stage may change the second.
type scene struct {
	*testing.T
	exit     exit             // is the way out that this run takes
	onThread bool             // says that the call is made on the thread of scope
	ctx      context.Context  // is for the call
	scope    *lifecycle.Scope // is the owner
	outer    *lifecycle.Scope // is the parent of scope, for what must outlast it
	timeout  time.Duration    // is for the user's timeout; it is zero unless exit is byTimeout

	close   func() error // is the owner's Close; the default is that of scope
	reached func() bool  // reports whether the call has come as far as the stall
	want    error        // must match the call's error; nil means that the call succeeds

	resumes []func()
}

// afterCall has fn called once the call has returned, or the test has failed. It is
// for letting go of a stuck release or user, which Close rightly waits for.
func (s *scene) afterCall(fn func()) { s.resumes = append(s.resumes, sync.OnceFunc(fn)) }

func (s *scene) resume() {
	for _, fn := range slices.Backward(s.resumes) {
		fn()
	}
}

// runRows runs the rows at the same time, each in a process of its own.
func runRows(t *testing.T, rows []row) {
	testenv.Parallel(t)
	for i, r := range rows {
		t.Run(r.call+"/"+r.stall, func(t *testing.T) {
			if testenv.Aside(t) {
				r.runExits(t, i)
			}
		})
	}
}

// runExits runs the nth row against each of its exits, in both places. Under -short the places take turns.
func (r *row) runExits(t *testing.T, nth int) {
	for i, way := range exits {
		for k, place := range []string{"goroutine", "thread"} {
			if r.exits&way.exit == 0 || testing.Short() && (nth+i+k)%2 == 1 {
				continue
			}
			t.Run(way.name+"/"+place, func(t *testing.T) {
				r.run(&scene{T: t, exit: way.exit, want: way.want, onThread: place == "thread"})
			})
		}
	}
}

func (r *row) run(s *scene) {
	lifecycle.AssertNoLeaks(s.T)
	var opts []lifecycle.ScopeOption
	if s.onThread {
		opts = append(opts, lifecycle.OnThread())
	}
	ended, end := context.WithCancel(context.Background())
	end()
	ctx, cancel := context.WithCancel(context.Background())
	s.ctx, s.outer = ctx, lifecycle.NewScope("outer", opts...)
	s.scope = s.outer.Child("owner")
	s.close, s.reached = s.scope.Close, func() bool { return true }
	if s.exit == byTimeout {
		s.timeout = 50 * time.Millisecond
	}
	// What closing says of a stalled peer is for each package's own tests to check.
	defer func() {
		cancel()
		s.resume()
		_ = testenv.Recv(s, testenv.Go(func() error { _ = s.outer.Shutdown(ended); return s.outer.Close() }))
	}()

	call := r.stage(s)
	began := make(chan struct{})
	returned := testenv.Go(func() error {
		return s.outer.DoOnThread(func() error { close(began); return stalledCall(call) })
	})
	testenv.Recv(s, began)
	// A timeout does not wait for the harness, so the call may be over at any time.
	if s.exit != byTimeout {
		testenv.Until(s, "the call blocks", func() bool { return len(returned) > 0 || s.reached() && callIsWaiting() })
		require.NoError(s, testenv.Recv(s, testenv.Go(func() error { return s.outer.DoOnThread(func() error { return nil }) })))
		if len(returned) > 0 {
			s.Fatalf("the call did not wait for its way out, and returned %v", <-returned)
		}
	}

	var closed <-chan error
	switch s.exit {
	case byContext:
		cancel()
	case byClose:
		closed = closeOwner(s.close)
	case byShutdown:
		closed = closeOwner(func() error { return s.scope.Shutdown(ended) })
	}
	err := testenv.Recv(s, returned)
	require.ErrorIs(s, err, s.want)
	if errors.Is(err, lifecycle.ErrClosed) && tracing.Enabled() {
		assert.Regexp(s, `already closed, by .*closeOwner`, err.Error())
	}
	s.resume()
	if closed != nil {
		_ = testenv.Recv(s, closed)
	}
}

// closeOwner marks the stack of the close, which the error of the call must name.
func closeOwner(how func() error) <-chan error { return testenv.Go(func() error { return how() }) }

// stalledCall marks the stack of the call under test.
//
//go:noinline
func stalledCall(call func() error) error { return call() }

// callIsWaiting reports whether the call under test is blocked in package wait, or
// asleep on a futex that another process shares.
func callIsWaiting() bool {
	for stack := range bytes.SplitSeq(allStacks(), []byte("\n\n")) {
		if above, _, found := bytes.Cut(stack, []byte("stalls.stalledCall(")); found {
			return bytes.Contains(above, []byte("/internal/wait.")) || bytes.Contains(above, []byte("/internal/futex."))
		}
	}
	return false
}

var stackBuffer = make([]byte, 1<<20)

// allStacks returns the stack of every goroutine. The result is valid until the next call.
func allStacks() []byte { return stackBuffer[:runtime.Stack(stackBuffer, true)] }

// second drops the first of two results.
func second(_ any, err error) error { return err }
