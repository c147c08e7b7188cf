//go:build linux || darwin || windows

package arena_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/arena"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
)

var page = sys.PageSize

func guarded(t *testing.T, opts ...arena.Option) (*lifecycle.Scope, *arena.Arena) {
	testenv.Tracing(t, tracing.On)
	return fresh(t, opts...)
}

func bytesIn(a *arena.Arena, n int) []byte { return testenv.Must(arena.Slice[byte](a, n)) }

func TestSliceKeptPastResetFaultsWhateverItsSize(t *testing.T) {
	_, a := guarded(t, arena.Name("scratch"))
	for _, n := range []int{1, page, 100_000, 3 << 20, 70 << 20} {
		small, stale := bytesIn(a, 1), bytesIn(a, n)
		require.NoError(t, a.Reset())
		bytesIn(a, 1)[0], bytesIn(a, n)[n-1] = 1, 1
		for _, p := range []*byte{&small[0], &stale[0], &stale[n-1]} {
			assert.Regexp(t, "^that address was in "+t.Name()+`/scratch, which was reset by \S+`+t.Name(), testenv.Blame(p), n)
		}
		require.NoError(t, a.Reset())
	}
}

func TestRewindGuardsWholePagesAfterNestedMarks(t *testing.T) {
	_, a := guarded(t)
	var marks []arena.Mark
	var blocks [][]byte
	for i := range 4 {
		marks, blocks = append(marks, a.Mark()), append(blocks, bytesIn(a, 2*page+100))
		blocks[i][0], blocks[i][2*page+99] = 7, 7
		inner := a.Mark()
		scratch := bytesIn(a, 2*page)
		require.NoError(t, a.Rewind(inner))
		assert.Contains(t, testenv.Blame(&scratch[page]), "which was rewound by")
	}
	for i := 3; i >= 0; i-- {
		require.NoError(t, a.Rewind(marks[i]))
		assert.True(t, all(bytesIn(a, 3*page), 0))
		assert.True(t, testenv.Faults(&blocks[i][page]) && testenv.Faults(&blocks[i][2*page+99]), i)
		for _, older := range blocks[:i] {
			assert.True(t, older[0] == 7 && older[2*page+99] == 7)
		}
	}
}

func TestGuardChangesNoUsageAndNoRefusal(t *testing.T) {
	history := func(mode tracing.Mode, seed uint64) (events []string) {
		defer tracing.Set(tracing.Set(mode))
		s := lifecycle.NewScope("s", lifecycle.Limit(lifecycle.Usage{Bytes: 1 << 20, Mappings: 3}))
		defer func() { require.NoError(t, s.Close()) }()
		a, random := testenv.Must(arena.New(s, arena.Keep(int64(seed)<<17))), rand.New(rand.NewPCG(seed, 0))
		var marks []arena.Mark
		for range 1500 {
			var err error
			switch op := random.IntN(30); {
			case op == 0:
				marks, err = nil, a.Reset()
			case op < 6:
				marks = append(marks, a.Mark())
			case op < 10 && len(marks) > 0:
				marks = marks[:1+random.IntN(len(marks))]
				err = a.Rewind(marks[len(marks)-1])
			default:
				_, err = arena.AlignedSlice[byte](a, 1+random.IntN(1<<random.IntN(19)), 1<<random.IntN(12))
			}
			events = append(events, fmt.Sprint(s.Usage(), a.Usage(), err == nil, errors.Is(err, lifecycle.ErrLimit)))
		}
		return events
	}
	lifecycle.AssertNoLeaks(t)
	for seed := range uint64(6) {
		require.Equal(t, history(tracing.Off, seed), history(tracing.On, seed))
	}
}

func TestMovedChunkNeedsTheSamePadding(t *testing.T) {
	_, a := guarded(t)
	const align = 1 << 20
	paddings := map[uintptr]bool{}
	testenv.Must(arena.AlignedSlice[byte](a, page, align))
	for range 20 {
		require.NoError(t, a.Reset())
		paddings[uintptr(unsafe.Pointer(&bytesIn(a, 1)[0]))%align] = true
	}
	assert.Len(t, paddings, 1)
}

func TestTracingMayComeAndGo(t *testing.T) {
	testenv.Tracing(t, tracing.Off)
	_, a := fresh(t)
	outer, older := a.Mark(), bytesIn(a, 100)
	inner, stale := a.Mark(), bytesIn(a, 2*page)
	older[99] = 7
	tracing.Set(tracing.On)
	require.NoError(t, a.Rewind(inner))
	tracing.Set(tracing.Off)
	bytesIn(a, 2*page)[0] = 1
	assert.True(t, testenv.Faults(&stale[page]))
	assert.EqualValues(t, 7, older[99])
	require.NoError(t, a.Rewind(outer))
	stale = bytesIn(a, 3*page)
	assert.True(t, all(stale, 0))
	tracing.Set(tracing.On)
	require.NoError(t, a.Reset())
	assert.True(t, testenv.Faults(&stale[0]))
}

func TestGuardIsNoGrowth(t *testing.T) {
	_, a := guarded(t)
	lifecycle.AssertNoGrowth(t, func() {
		bytesIn(a, 100)
		m := a.Mark()
		bytesIn(a, 2*page)
		testenv.Check(errors.Join(a.Rewind(m), a.Reset()))
	})
}

func TestGuardGivesWayWhenItsCallsFail(t *testing.T) {
	testenv.Tracing(t, tracing.On)
	testenv.FailEveryCall(t, func(s *lifecycle.Scope) error {
		a := testenv.Must(arena.New(s))
		_, err := arena.Slice[byte](a, 10)
		m := a.Mark()
		for range 2 {
			b, allocErr := arena.Slice[byte](a, 2*page)
			assert.True(t, all(b, 0))
			copy(b, "dirt")
			err = errors.Join(err, allocErr, a.Rewind(m))
		}
		return errors.Join(err, a.Reset())
	}, nil)
}

//go:noinline
func stopEarly(s *lifecycle.Scope) error { return s.Shutdown(context.Background()) }

func TestClosedArenaSaysWhoClosedIt(t *testing.T) {
	root, _ := guarded(t)
	s := root.Child("run")
	a := testenv.Must(arena.New(s))
	m, stale := a.Mark(), bytesIn(a, 1)
	require.NoError(t, stopEarly(s))
	assert.Regexp(t, `run/arena, which was closed by \S+stopEarly`, testenv.Blame(&stale[0]))
	_, allocErr := arena.Alloc[int](a)
	_, textErr := arena.CString(a, "text")
	for _, err := range []error{allocErr, textErr, a.Rewind(m), a.Reset()} {
		assert.ErrorIs(t, err, lifecycle.ErrClosed)
		assert.ErrorContains(t, err, "stopEarly")
	}
}

func TestUntracedResetAllocatesNothing(t *testing.T) {
	testenv.Tracing(t, tracing.Off)
	_, a := fresh(t)
	// Where a goroutine is told from a traceback, any Close allocates.
	closing := testing.AllocsPerRun(100, func() { testenv.Check((*lifecycle.Scope)(nil).Close()) })
	assert.Equal(t, closing, testing.AllocsPerRun(100, func() { bytesIn(a, 64); testenv.Check(a.Reset()) }))
}

func BenchmarkHotLoop(b *testing.B) {
	for _, op := range []string{"Reset", "Rewind"} {
		for _, size := range []int{64, 64 << 10, 4 << 20} {
			for _, mode := range []tracing.Mode{tracing.Off, tracing.On} {
				b.Run(fmt.Sprintf("%s/bytes=%d/traced=%t", op, size, mode == tracing.On), func(b *testing.B) {
					testenv.Tracing(b, mode)
					benchmarkLoop(b, size, op == "Rewind")
				})
			}
		}
	}
}

func benchmarkLoop(b *testing.B, size int, rewinds bool) {
	a := testenv.Must(arena.New(lifecycle.NewTestScope(b)))
	bytesIn(a, 100+size) // The chunk then has room for both sides of the mark.
	testenv.Check(a.Reset())
	takeBack := a.Reset
	if rewinds {
		bytesIn(a, 100)
		m := a.Mark()
		takeBack = func() error { return a.Rewind(m) }
	}
	for b.Loop() {
		for mem, at := bytesIn(a, size), 0; at < size; at += page {
			mem[at] = 1
		}
		testenv.Check(takeBack())
	}
}
