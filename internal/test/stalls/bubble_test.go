//go:build linux || darwin

package stalls

import (
	"context"
	"io"
	"os/exec"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/pool"
	"github.com/tenure/tenure/lifecycle/proc"
	"github.com/tenure/tenure/shm/worker"
	"github.com/tenure/tenure/sim"
)

// inOuterScopes runs fn with a scope that is in no bubble, on a thread and off one.
func inOuterScopes(t *testing.T, fn func(*testing.T, *lifecycle.Scope)) {
	for place, opt := range map[string]lifecycle.ScopeOption{"goroutine": nil, "thread": lifecycle.OnThread()} {
		t.Run(place, func(t *testing.T) {
			testenv.Native(t)
			lifecycle.AssertNoLeaks(t)
			fn(t, lifecycle.NewTestScope(t).Child("outer", opt))
		})
	}
}

// starters start something with goroutines of its own, and return a use of it.
var starters = map[string]func(context.Context, *lifecycle.Scope) (use func() error, err error){
	"process": func(_ context.Context, s *lifecycle.Scope) (func() error, error) {
		p, err := proc.Start(s.Child("part"), sleeper())
		return func() error { return p.Signal(syscall.Signal(0)) }, err
	},
	"service": func(ctx context.Context, s *lifecycle.Scope) (func() error, error) {
		svc, err := proc.StartService(ctx, s, sleeper())
		return func() error { return svc.Signal(syscall.Signal(0)) }, err
	},
	"worker": func(_ context.Context, s *lifecycle.Scope) (func() error, error) {
		w, err := worker.Start(s)
		return func() error { return second(idle.Call(context.Background(), w, nil)) }, err
	},
	"team": func(_ context.Context, s *lifecycle.Scope) (func() error, error) {
		team, err := worker.StartTeam(s, 2)
		return func() error { return second(idle.Map(context.Background(), team, make([][]byte, 2))) }, err
	},
	"batch": func(ctx context.Context, s *lifecycle.Scope) (func() error, error) {
		b, err := stalling.Start(ctx, s, 1, "", sim.Workers(1))
		return func() error { return b.Reset(context.Background(), 0) }, err
	},
}

func TestWhatABubbleStartsInAnOuterScopeOrPoolOutlastsIt(t *testing.T) {
	if !testenv.Aside(t) {
		return
	}
	for name, start := range starters {
		t.Run(name, func(t *testing.T) {
			inOuterScopes(t, func(t *testing.T, s *lifecycle.Scope) {
				values := testenv.Must(pool.New(s, pool.Config[func() error]{Max: 1, New: start}))
				var use func() error
				useBoth := func(t *testing.T) {
					lease := testenv.Must(values.Get(t.Context(), s))
					assert.NoError(t, lease.Value()())
					assert.NoError(t, lease.Close())
					assert.NoError(t, use())
				}
				synctest.Test(t, func(t *testing.T) {
					use = testenv.Must(start(t.Context(), s))
					useBoth(t)
				})
				useBoth(t)
				synctest.Test(t, useBoth)
			})
		})
	}
}

func TestContextOfABubbleEndsACommandOutsideIt(t *testing.T) {
	inOuterScopes(t, func(t *testing.T, s *lifecycle.Scope) {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			require.NoError(t, testenv.Must(proc.Start(s, exec.CommandContext(ctx, "true"))).Wait(ctx))
			p := testenv.Must(proc.Start(s, exec.CommandContext(ctx, "sleep", "1000")))
			<-ctx.Done()
			assert.ErrorIs(t, p.Wait(t.Context()), context.DeadlineExceeded)
			assert.ErrorIs(t, second(proc.Start(s, exec.CommandContext(ctx, "true"))), context.DeadlineExceeded)
		})
	})
}

func TestStreamsOfABubbleKeepAProcessInIt(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	outer := lifecycle.NewTestScope(t)
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		cmd := exec.Command("echo")
		cmd.Stdout = w
		p := testenv.Must(proc.Start(outer, cmd))
		assert.NoError(t, second(r.Read(make([]byte, 1))))
		assert.NoError(t, p.Close())
	})
}

func TestProcessInARunOfABubbleMayUseItsChannels(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	outer := lifecycle.NewTestScope(t)
	synctest.Test(t, func(t *testing.T) {
		assert.NoError(t, outer.Run("run", func(s *lifecycle.Scope) error {
			r, w := io.Pipe()
			cmd := exec.Command("echo")
			cmd.Stdout = w
			testenv.Must(proc.Start(s, cmd))
			return second(r.Read(make([]byte, 1)))
		}))
	})
}
