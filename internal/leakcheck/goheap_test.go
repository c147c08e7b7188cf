package leakcheck_test

import (
	"math/rand/v2"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/leakcheck"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
)

// growthOf numbers the steps from one, and leaves out the note that ctrace is missing.
func growthOf(step func(n int), opts ...lifecycle.CheckOption) lifecycle.Report {
	n := 0
	defer runtime.KeepAlive(step)
	opts = append(opts, lifecycle.IgnoreKind(lifecycle.LeakCHeap, lifecycle.LeakCollected))
	return withoutUnavailable(testenv.Must(lifecycle.CheckGrowth(func() { n++; step(n) }, opts...)))
}

func kindsOf(r lifecycle.Report) (kinds []lifecycle.LeakKind) {
	for _, leak := range r.Leaks {
		kinds = append(kinds, leak.Kind)
	}
	return kinds
}

type node struct {
	next *node
	_    [1000]byte
}

func TestStepIsCalledExactlyAsOftenAsAsked(t *testing.T) {
	checked(t)
	for _, steps := range []int{1, 2, 3, 7, 8, 9} {
		calls := 0
		r := growthOf(func(n int) { calls = n }, lifecycle.Steps(steps))
		assert.Equal(t, steps, calls)
		assert.Equal(t, steps < 3, len(r.Notes) == 1, r.String())
	}
}

func TestLeakOnceAnEpisodeIsFoundForEachKind(t *testing.T) {
	testenv.Slow(t)
	testenv.Native(t)
	testenv.Tracing(t, tracing.On)
	s := checked(t)
	var list *node
	end := make(chan struct{})
	defer close(end)
	t.Setenv("TMPDIR", t.TempDir())
	for kind, leak := range map[lifecycle.LeakKind]func(){
		lifecycle.LeakEntry:      func() { add(s, "piles up") },
		lifecycle.LeakDescriptor: func() { testenv.Must(os.Open(os.DevNull)) },
		lifecycle.LeakGoroutine:  func() { go func() { <-end }() },
		lifecycle.LeakTempFile:   func() { testenv.Must(os.MkdirTemp("", "left")) }, //nolint:usetesting // It is the leak.
		lifecycle.LeakGoHeap:     func() { list = &node{next: list} },
	} {
		if kind == lifecycle.LeakTempFile && !leakcheck.OnLinux {
			continue
		}
		for _, steps := range []int{600, 1200} {
			if testing.Short() && steps != 600 && kind != lifecycle.LeakGoHeap {
				continue
			}
			r := growthOf(func(n int) {
				if n%200 == 0 {
					leak()
				}
			}, lifecycle.Steps(steps))
			require.Equal(t, []lifecycle.LeakKind{kind}, kindsOf(r), r.String())
			assert.Regexp(t, `(?s)on average, one step in .*goheap_test.go`, r.String())
		}
	}
}

func TestSecondaryLeaksInTheGoHeapHideNoOther(t *testing.T) {
	s := checked(t)
	var list *node
	for _, mode := range []tracing.Mode{tracing.On, tracing.Off} {
		testenv.Tracing(t, mode)
		r := growthOf(func(int) {
			own(s, "piles up")
			list = &node{next: list}
		}, lifecycle.Steps(400))
		assert.Equal(t, []lifecycle.LeakKind{lifecycle.LeakEntry, lifecycle.LeakGoHeap}, kindsOf(r), r.String())
	}
}

func TestFullGoCacheExcusesOnlyItself(t *testing.T) {
	checked(t)
	random, ring := rand.New(rand.NewPCG(1, 1)), make([][]byte, 2000)
	for i := range ring {
		ring[i] = make([]byte, 100+random.IntN(200))
	}
	var list *node
	r := growthOf(func(n int) {
		ring[n] = make([]byte, 100+random.IntN(200))
		list = &node{next: list}
	})
	require.Len(t, r.Leaks, 1, r.String())
	assert.InDelta(t, 1024, r.Leaks[0].BytesPerStep, 1)
}

func TestSliceOrMapThatStillDoublesIsANote(t *testing.T) {
	checked(t)
	var small, large []float64
	few, many := map[int]int{}, map[int]int{}
	for name, step := range map[string]func(int){
		"small slice": func(int) { small = append(small, 1) },
		"large slice": func(int) { large = append(large, make([]float64, 512)...) },
		"small map":   func(n int) { few[n] = n },
		"large map": func(n int) {
			for i := range 50 {
				many[50*n+i] = n
			}
		},
	} {
		assert.Regexp(t, `(?s)^no leaks, but 1 note.*still doubling.*goheap_test.go`, growthOf(step).String(), name)
	}
}

// Run it with -count=200 to look for false alarms.
func TestBoundedStorageGetsNoNote(t *testing.T) {
	testenv.Slow(t)
	checked(t)
	var window, sliding, saw []float64
	var listed, teeth []*node
	cache, evicting := map[int]*node{}, map[int]*node{}
	for name, step := range map[string]func(int){
		"window that is reused": func(int) { window = append(window[:len(window)%(500*64)], make([]float64, 64)...) },
		"window that slides":    func(int) { sliding = append(sliding[max(len(sliding)-100, 0):], 1) },
		"cache in a map": func(n int) {
			value := new(node)
			cache[n%1024] = value
		},
		"cache that evicts": func(n int) {
			value := new(node)
			delete(evicting, n-440)
			evicting[n] = value
		},
		"cache in a slice": func(n int) {
			value := new(node)
			if n <= 1000 {
				listed = append(listed, value)
			}
		},
		"sawtooth": func(n int) {
			value := new(node)
			saw, teeth = append(saw, 1), append(teeth, value)
			if n%140 == 0 {
				saw, teeth = nil, nil
			}
		},
	} {
		assert.Equal(t, "no leaks", growthOf(step).String(), name)
	}
}
