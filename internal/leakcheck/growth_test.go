package leakcheck_test

import (
	"encoding/json"
	"expvar"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
)

func TestEachKindOfGrowthIsFoundWithItsRate(t *testing.T) {
	type link struct{ next *link }
	var head *link
	findsEachGrowth(t, map[string]func(*lifecycle.Scope) func(){
		"each step adds 2 entries left in an older scope": func(s *lifecycle.Scope) func() {
			return func() {
				for range 2 {
					testenv.Must(s.Defer("piles up", nothing))
				}
			}
		},
		"each step adds 1 Go object kept (8 B)": func(*lifecycle.Scope) func() { return func() { head = &link{head} } },
		"each step adds 1 descriptor that no scope owns": func(*lifecycle.Scope) func() {
			return func() { testenv.Must(os.Open(os.DevNull)) } // which a collection would hide
		},
	})
}

// findsEachGrowth takes makers of steps, by the text that their report must have.
func findsEachGrowth(t *testing.T, cases map[string]func(*lifecycle.Scope) func()) {
	for want, makeStep := range cases {
		t.Run(want, func(t *testing.T) {
			testenv.Native(t)
			testenv.Tracing(t, tracing.On)
			report := testenv.Must(lifecycle.CheckGrowth(makeStep(checked(t)), lifecycle.Steps(160)))
			require.NotEmpty(t, report.Leaks)
			report.Leaks = report.Leaks[:1]
			assert.Contains(t, report.String(), want)
		})
	}
}

var garbage []byte

// Run it with -count=200 to look for false alarms.
func TestStepsThatDoNotLeakPass(t *testing.T) {
	random, cache, bounded := rand.New(rand.NewPCG(1, 1)), map[int]*[64]byte{}, map[int]*[64]byte{}
	buffers, calls := sync.Pool{New: func() any { return new([4096]byte) }}, 0
	ring := make([]*[256]byte, 2000)
	for i := range ring {
		ring[i] = new([256]byte)
	}
	for name, c := range map[string]struct {
		steps int
		step  func(*testing.T, *lifecycle.Scope)
	}{
		"allocation": {400, func(*testing.T, *lifecycle.Scope) {
			garbage = make([]byte, random.IntN(1e5))
			buffers.Put(buffers.Get())
		}},
		"cache of 1,024":                    {1200, func(*testing.T, *lifecycle.Scope) { calls++; bounded[calls%1024] = new([64]byte) }},
		"cache that fills ever more slowly": {1200, func(*testing.T, *lifecycle.Scope) { cache[random.IntN(500)] = new([64]byte) }},
		"cache that is already full":        {400, func(*testing.T, *lifecycle.Scope) { calls++; ring[calls%len(ring)] = new([256]byte) }},
		"scopes": {400, func(_ *testing.T, s *lifecycle.Scope) {
			testenv.Check(s.Run("step", func(s *lifecycle.Scope) error { own(s, "v"); return nil }))
		}},
		"goroutines that end soon": {1200, func(*testing.T, *lifecycle.Scope) { go runtime.Gosched() }},
		"net":                      {80, func(t *testing.T, _ *lifecycle.Scope) { useNet(t) }},
		"os/exec":                  {80 / childCost, func(t *testing.T, _ *lifecycle.Scope) { useExec(t) }},
	} {
		t.Run(name, func(t *testing.T) {
			s := checked(t)
			lifecycle.AssertNoGrowth(t, func() { c.step(t, s) }, lifecycle.Steps(c.steps))
		})
	}
}

func TestGrowthCheckTakesAFixedNumberOfStepsAndRestoresTheProfile(t *testing.T) {
	rate, calls := runtime.MemProfileRate, 0
	report := testenv.Must(lifecycle.CheckGrowth(func() { calls++ }, lifecycle.Steps(17)))
	assert.Equal(t, 17, calls)
	assert.Regexp(t, "the C heap was not checked|need Linux: c-heap", report.String())
	assert.Panics(t, func() { _, _ = lifecycle.CheckGrowth(func() { panic("boom") }) })
	assert.Equal(t, rate, runtime.MemProfileRate)

	fake := new(testenv.FakeT)
	lifecycle.AssertNoGrowth(fake, nil)
	lifecycle.AssertNoGrowth(fake, func() {}, lifecycle.Steps(0))
	assert.Regexp(t, "function is nil.*\n.*Steps is 0", fake.End())
}

func TestGrowthInAParallelTestCoversItsEntries(t *testing.T) {
	t.Parallel()
	s, watcher := checked(t), &spy{T: t}
	lifecycle.AssertNoGrowth(watcher, func() { testenv.Must(s.Defer("piles up", nothing)) }, lifecycle.Steps(8))
	assert.Regexp(t, "(?s)each step adds 1 entry.*only entries, goroutines", watcher.End())
}

func TestLiveResourcesAsAProfileAndAnExpvar(t *testing.T) {
	testenv.Tracing(t, tracing.On)
	s := checked(t)
	profile := func() string {
		var text strings.Builder
		require.NoError(t, pprof.Lookup(lifecycle.ProfileName).WriteTo(&text, 1))
		return text.String()
	}
	for range 37 {
		own(s, "held")
	}
	assert.Regexp(t, `(?s)\n37 @.*leakcheck_test\.own`, profile())

	var v expvar.Var = s.Var()
	var snap lifecycle.Snapshot
	require.NoError(t, json.Unmarshal([]byte(v.String()), &snap))
	assert.Equal(t, 37, snap.Usage.Resources)
	require.NoError(t, s.Close())
	assert.NotContains(t, profile(), "leakcheck_test.own")
}
