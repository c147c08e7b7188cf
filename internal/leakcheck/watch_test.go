package leakcheck_test

import (
	"context"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/leakcheck"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
)

// A holder makes one thing, and returns its release.
type holder func(s *lifecycle.Scope) (release func())

func holdFile(*lifecycle.Scope) func() {
	file := testenv.Must(os.Open(os.DevNull))
	return func() { testenv.Check(file.Close()) }
}

func holdEntry(s *lifecycle.Scope) func() {
	ref := own(s, "piles up")
	return func() { testenv.Check(ref.Close()) }
}

func holdScope(s *lifecycle.Scope) func() {
	session := s.Child("session")
	add(session, "cursor")
	return func() { testenv.Check(session.Close()) }
}

func holdGoroutine(*lifecycle.Scope) func() {
	turn := make(chan bool)
	var running sync.WaitGroup
	running.Go(func() {
		for range turn {
		}
	})
	turn <- true
	return func() { close(turn); running.Wait() }
}

func holdGoMemory(*lifecycle.Scope) func() {
	memory := make([]byte, 1<<20)
	return func() { runtime.KeepAlive(memory) }
}

// watchHolding watches while the number of things follows level. At each look the oldest is
// also replaced, as requests are.
func watchHolding(s *lifecycle.Scope, config leakcheck.Config, hold holder, level func(look int) int) leakcheck.Report {
	var held []func()
	reach := func(n int) {
		for ; len(held) > n; held = held[1:] {
			held[0]()
			held[0] = nil
		}
		for len(held) < n {
			held = append(held, hold(s))
		}
	}
	defer reach(0)
	reach(level(0))
	return leakcheck.WatchInSteps(config, func(look int) {
		reach(max(len(held)-1, 0))
		reach(level(look))
	})
}

func rising(look int) int { return look }

func watched(t *testing.T) *lifecycle.Scope {
	testenv.Native(t)
	testenv.Tracing(t, tracing.On)
	return checked(t)
}

func TestWatchFindsEachKindAndPassesALoadThatRisesAndFalls(t *testing.T) {
	watchFindsEach(t, []watchCase{
		{leakcheck.Descriptor, holdFile, `adds 1 descriptor that no scope owns\n +` + os.DevNull},
		{leakcheck.Entry, holdEntry, `piles up\n(?s:.*)holdEntry`},
		{leakcheck.Scope, holdScope, `session\n +with: cursor\n(?s:.*)holdScope`},
		{leakcheck.Goroutine, holdGoroutine, `held at: \S+holdGoroutine.func1 \(.*watch_test.go:\d+\)`},
		{leakcheck.GoHeap, holdGoMemory, `made by: \S+holdGoMemory`},
	})
}

// A watchCase holds things of a kind, whose report matches text.
type watchCase struct {
	kind leakcheck.Kind
	hold holder
	text string
}

func watchFindsEach(t *testing.T, cases []watchCase) {
	for i, c := range cases {
		t.Run(string(c.kind), func(t *testing.T) {
			s, config := watched(t), leakcheck.Defaults()
			r := watchHolding(s, config, c.hold, rising)
			require.Len(t, r.Leaks, 1, r.String())
			assert.Equal(t, c.kind, r.Leaks[0].Kind)
			assert.Regexp(t, c.text, r.String())
			if testing.Short() && i > 0 {
				return
			}
			r = watchHolding(s, config, c.hold, func(look int) int { return 10 + min(look, 36-look) })
			assert.Empty(t, r.Leaks, r.String())
		})
	}
}

func TestWatchHeedsWhatIsIgnored(t *testing.T) {
	testenv.Slow(t)
	s := watched(t)
	config := leakcheck.Config{
		Files: []string{os.DevNull}, Without: []leakcheck.Kind{leakcheck.Goroutine, "goroutines"}, Scopes: []string{"*/session"},
		Functions: []string{"leakcheck_test.holdGoMemory"},
	}
	for _, hold := range []holder{holdFile, holdGoroutine, holdScope, holdGoMemory} {
		r := watchHolding(s, config, hold, rising)
		assert.Empty(t, r.Leaks, r.String())
		assert.Contains(t, r.String(), `there is no kind of leak called "goroutines"`)
	}
}

func TestWatchSaysWhatItCannotSee(t *testing.T) {
	testenv.Native(t)
	testenv.Tracing(t, tracing.Off)
	r := watchHolding(checked(t), leakcheck.Defaults(), holdEntry, rising)
	assert.Empty(t, r.Leaks, r.String())
	notes := []string{"set TENURE_TRACE=1", `lacks import _ "`, "does not count cgo handles"}
	if !leakcheck.OnLinux {
		notes = append(notes[:1], "need Linux: c-heap, cgo-handle, descendant, mapping")
	}
	for _, note := range notes {
		assert.Contains(t, r.String(), note)
	}
}

func TestWatchRefusesBadArgumentsAndEndsWithItsContext(t *testing.T) {
	checked(t)
	_, err := lifecycle.Watch(t.Context(), 0)
	assert.ErrorContains(t, err, "the duration of Watch is 0s")
	_, err = lifecycle.Watch(nil, time.Second) //nolint:staticcheck // That is the mistake under test.
	assert.ErrorContains(t, err, "the context of Watch is nil")

	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	for range 2 {
		ended := testenv.Go(func() error { _, err := lifecycle.Watch(ctx, 1<<63-1); return err })
		assert.ErrorIs(t, testenv.Recv(t, ended), context.DeadlineExceeded)
	}

	r, err := lifecycle.Watch(t.Context(), time.Nanosecond)
	require.NoError(t, err)
	assert.True(t, r.Clean(), r.String())
	assert.Contains(t, r.String(), "watch for longer")
}
