//go:build linux || darwin

package worker_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
)

// A desertion is what worker 1 does while the others wait for it. All count themselves in Flags as
// they begin, since a part that is cancelled sooner never runs. The others do so again as the barrier turns them away.
type desertion struct {
	How   string
	Peers int32
	Flags flags
}

const turnedAway = wrote

var (
	shares = worker.DefineTeam("shares", func(_ *lifecycle.Scope, m *worker.Member, n int) (s [2]int, _ error) {
		s[0], s[1] = m.Share(n)
		return s, m.Barrier()
	})
	keepStep = worker.DefineTeam("keep step", func(_ *lifecycle.Scope, m *worker.Member, x *shm.Array[int]) (none, error) {
		for round := range 100 {
			x.Data()[worker.Index()] = round
			if err := m.Barrier(); err != nil {
				return none{}, err
			}
			for peer, at := range x.Data() {
				if at != round {
					return none{}, fmt.Errorf("in round %d, worker %d is at %d", round, peer, at)
				}
			}
			if err := m.Barrier(); err != nil {
				return none{}, err
			}
		}
		return none{}, nil
	})
	desert = worker.DefineTeam("desert", func(_ *lifecycle.Scope, m *worker.Member, in desertion) (none, error) {
		f := in.Flags.Data()
		f[entered].Add(1)
		if worker.Index() != 1 {
			if m.Barrier() != nil {
				f[turnedAway].Add(1)
			}
			return none{}, m.Barrier() // A second try must not count as a peer's arrival.
		}
		for f[entered].Load() <= in.Peers || in.How == "linger" && f[proceed].Load() == 0 {
			time.Sleep(100 * time.Microsecond)
		}
		switch in.How {
		case "fail":
			return none{}, io.EOF
		case "panic":
			panic("boom")
		case "exit":
			os.Exit(3)
		}
		return none{}, nil
	})
	kept   *worker.Member
	misuse = worker.DefineTeam("misuse", func(call *lifecycle.Scope, m *worker.Member, how string) (none, error) {
		switch {
		case how == "keep":
			kept = m
		case how == "use what was kept":
			return none{}, kept.Barrier()
		case worker.Index() == 0: // One goroutine is refused, and the other is left waiting.
			results := make(chan error, 2)
			for range 2 {
				go func() { results <- m.Barrier() }()
			}
			testenv.Must(call.Defer("let the peer go", func() error { return os.WriteFile(how, nil, 0o600) }))
			return none{}, <-results
		default:
			for os.Remove(how) != nil {
				time.Sleep(100 * time.Microsecond)
			}
		}
		return none{}, nil
	})
)

func startedTeam(t *testing.T, n int, opts ...worker.Option) (*lifecycle.Scope, *worker.Team) {
	testenv.Native(t)
	lifecycle.AssertNoLeaks(t)
	s := lifecycle.NewTestScope(t)
	return s, testenv.Must(worker.StartTeam(s, n, append([]worker.Option{worker.Output(nil), worker.Grace(time.Hour)}, opts...)...))
}

func awaitCount(t *testing.T, what string, counter *atomic.Int32, n int32) {
	testenv.Until(t, what, func() bool { return counter.Load() == n })
}

func TestSharesCoverARangeEvenlyAndInOrder(t *testing.T) {
	_, team := startedTeam(t, 3)
	const most = int(^uint(0) >> 1) // Its remainder is one, in 32 bits as in 64.
	for n, want := range map[int][][2]int{
		9: {{0, 3}, {3, 6}, {6, 9}}, 11: {{0, 4}, {4, 8}, {8, 11}}, 1: {{0, 1}, {1, 1}, {1, 1}}, 0: {{}, {}, {}}, -5: {{}, {}, {}},
		most: {{0, most/3 + 1}, {most/3 + 1, most/3*2 + 1}, {most/3*2 + 1, most}},
	} {
		assert.Equal(t, want, testenv.Must(shares.Call(t.Context(), team, n)))
	}
}

func TestBarrierKeepsATeamInStepAndCallsTakeTurns(t *testing.T) {
	for _, n := range []int{1, 5} {
		s, team := startedTeam(t, n)
		x := testenv.Must(shm.NewArray[int](s, shm.Shape{n}))
		thread := s.Child("thread", lifecycle.OnThread())
		call := func() error { return second(keepStep.Call(t.Context(), team, x)) }
		var wg sync.WaitGroup
		for range 2 {
			wg.Go(func() { assert.NoError(t, call()) })
			wg.Go(func() { assert.NoError(t, thread.DoOnThread(call)) })
		}
		synctest.Test(t, func(t *testing.T) { assert.NoError(t, second(keepStep.Call(t.Context(), team, x))) })
		wg.Wait()
	}
}

func TestBarrierFailsWhenAPeerLeavesAndOnlyTheCauseIsReported(t *testing.T) {
	s, team := startedTeam(t, 3)
	for how, want := range map[string]string{
		"fail": "worker 1 .*EOF", "panic": "worker 1 .*boom", "exit": "worker 1 .*exited with code 3", "return": "worker 1 has returned without coming",
	} {
		f := newFlags(s)
		results, err := desert.Call(t.Context(), team, desertion{how, 2, f})
		assert.Nil(t, results)
		assert.Regexp(t, want, workerError(t, err).Error())
		assert.Len(t, multierr.Errors(err), 1)
		assert.EqualValues(t, 2, f.Data()[turnedAway].Load())
		if how == "exit" {
			assert.Equal(t, err, second(shares.Call(t.Context(), team, 0)), "the peer was dead from the start")
			require.NoError(t, team.Worker(1).Restart())
		}
		assert.NoError(t, second(shares.Call(t.Context(), team, 0)))
	}
}

func TestBarrierFailsWhenTheContextEndsAndTheNextCallWaitsForStragglers(t *testing.T) {
	s, team := startedTeam(t, 3)
	f := newFlags(s)
	ctx, cancel := context.WithCancel(t.Context())
	called := testenv.Go(func() error { return second(desert.Call(ctx, team, desertion{"linger", 2, f})) })
	awaitCount(t, "all have begun", &f.Data()[entered], 3)
	cancel()
	assert.ErrorIs(t, workerError(t, testenv.Recv(t, called)), context.Canceled)
	awaitCount(t, "both are turned away", &f.Data()[turnedAway], 2)

	brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, second(shares.Call(brief, team, 0)), context.DeadlineExceeded)
	f.Data()[proceed].Store(1)
	assert.NoError(t, second(shares.Call(t.Context(), team, 0)))
}

func TestBarrierFailsAtTheDeadlineOfAShutdownOverItsArray(t *testing.T) {
	s, team := startedTeam(t, 2)
	inner := s.Child("inner")
	f := newFlags(inner)
	data := f.Data()
	called := testenv.Go(func() error { return second(desert.Call(t.Context(), team, desertion{"linger", 1, f})) })
	awaitCount(t, "both have begun", &data[entered], 2)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	closed := testenv.Go(func() error { _ = inner.Shutdown(ended); return inner.Close() })
	awaitCount(t, "it is turned away", &data[turnedAway], 1)
	data[proceed].Store(1)
	assert.ErrorIs(t, testenv.Recv(t, called), lifecycle.ErrClosed)
	assert.NoError(t, testenv.Recv(t, closed))
}

func TestMisuseOfATeamIsAnError(t *testing.T) {
	_, team := startedTeam(t, 2)
	ctx := t.Context()
	assert.ErrorContains(t, second(misuse.Call(ctx, team, t.TempDir()+"/returned")), "from one only")

	testenv.Must(misuse.Call(ctx, team, "keep"))
	var noContext context.Context
	for want, err := range map[string]error{
		"has returned":   second(misuse.Call(ctx, team, "use what was kept")),
		"team is nil":    second(shares.Call(ctx, nil, 0)),
		"context is nil": second(shares.Call(noContext, team, 0)),
		"Define is nil":  second(worker.DefineTeam[int, int](t.TempDir(), nil).Call(ctx, team, 0)),
	} {
		assert.ErrorContains(t, err, want)
	}
	require.NoError(t, team.Close())
	assert.ErrorIs(t, second(shares.Call(ctx, team, 0)), lifecycle.ErrClosed)
}
