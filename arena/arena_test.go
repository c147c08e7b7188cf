//go:build linux || darwin || windows

package arena_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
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

func TestMain(m *testing.M) { lifecycle.VerifyTestMain(m) }

func fresh(t *testing.T, opts ...arena.Option) (*lifecycle.Scope, *arena.Arena) {
	lifecycle.AssertNoLeaks(t)
	s := lifecycle.NewTestScope(t)
	return s, testenv.Must(arena.New(s, opts...))
}

func all(b []byte, v byte) bool { return !slices.ContainsFunc(b, func(x byte) bool { return x != v }) }

func TestRandomBlocksAreZeroedAlignedAndApart(t *testing.T) {
	for seed := range uint64(6) {
		_, a := fresh(t, arena.Keep(int64(seed)<<17))
		random := rand.New(rand.NewPCG(seed, 0))
		type point struct {
			mark   arena.Mark
			blocks int
		}
		var blocks [][]byte
		var points []point
		for range 600 {
			switch op := random.IntN(40); {
			case op == 0:
				require.NoError(t, a.Reset())
				blocks, points = nil, nil
			case op < 5:
				points = append(points, point{a.Mark(), len(blocks)})
			case op < 8 && len(points) > 0:
				points = points[:1+random.IntN(len(points))]
				back := points[len(points)-1]
				require.NoError(t, a.Rewind(back.mark))
				blocks = blocks[:back.blocks]
			default:
				n, align := 1+random.IntN(1<<random.IntN(18)), 1<<random.IntN(15)
				b := testenv.Must(arena.AlignedSlice[byte](a, n, align))
				require.Zero(t, uintptr(unsafe.Pointer(&b[0]))%uintptr(align))
				require.True(t, all(b, 0))
				for i := range b {
					b[i] = byte(len(blocks)%255 + 1)
				}
				blocks = append(blocks, b)
			}
			total := 0
			for i, b := range blocks {
				total += len(b)
				require.True(t, b[0] == byte(i%255+1) && b[len(b)-1] == b[0], "block %d was overwritten", i)
			}
			require.Equal(t, lifecycle.Usage{Bytes: int64(total)}, a.Usage())
		}
	}
}

func TestTypedAllocation(t *testing.T) {
	_, a := fresh(t)
	type body struct {
		Pos  [3]float64
		ID   uint8
		Addr uintptr
	}
	for range 3 {
		text := testenv.Must(arena.CString(a, "cart"))
		assert.Equal(t, "cart\x00", unsafe.String(text, 5))
		b := testenv.Must(arena.Alloc[body](a))
		assert.Zero(t, *b)
		assert.Zero(t, uintptr(unsafe.Pointer(b))%unsafe.Alignof(*b))
	}
	assert.Equal(t, 5, cap(testenv.Must(arena.Slice[int32](a, 5))))
	assert.Empty(t, testenv.Must(arena.Slice[int](a, 0)))
	assert.NotNil(t, testenv.Must(arena.Alloc[struct{}](a)))
}

func TestBadInputIsAnError(t *testing.T) {
	s, a := fresh(t)
	type inner struct{ Tags [2]map[int]int }
	type outer struct {
		X     int
		Inner inner
	}
	stale := a.Mark()
	require.NoError(t, a.Reset())
	a.Mark()
	second := func(_ any, err error) error { return err }
	for want, errs := range map[string][]error{
		"field Inner.Tags (map[int]int)": {second(arena.Alloc[outer](a)), second(arena.Alloc[outer](a))},
		"holds a Go pointer": {
			second(arena.Alloc[string](a)), second(arena.Alloc[any](a)), second(arena.Slice[*int](a, 0)),
			second(arena.Alloc[[]byte](a)), second(arena.Alloc[func()](a)), second(arena.Alloc[unsafe.Pointer](a)),
		},
		"zero or more":               {second(arena.Slice[byte](a, -1)), second(arena.New(s, arena.Keep(-1)))},
		"more than can be addressed": {second(arena.Slice[int64](a, math.MaxInt/4))},
		"power of two":               {second(arena.AlignedSlice[byte](a, 1, 3)), second(arena.AlignedSlice[byte](a, 1, 0))},
		"NUL at byte 1":              {second(arena.CString(a, "a\x00b"))},
		"take a new one":             {a.Rewind(stale), a.Rewind(arena.Mark{})},
		"arena is nil or zero":       {second(arena.Alloc[int](nil))},
		"no scope":                   {second(arena.New(nil))},
	} {
		for _, err := range errs {
			assert.ErrorContains(t, err, want)
		}
	}
	if strconv.IntSize == 64 { // Otherwise the machine may have more than can be asked for.
		assert.ErrorContains(t, second(arena.Slice[byte](a, min(1<<46, math.MaxInt))), "has available")
	}
	lifecycle.AssertEmpty(t, a)
	assert.Equal(t, lifecycle.Usage{Resources: 1}, s.Usage())
}

func TestWordsOf64BitsAreAlignedForAtomics(t *testing.T) {
	_, a := fresh(t)
	for range 4 {
		testenv.Must(arena.Alloc[int32](a))
		assert.EqualValues(t, 1, atomic.AddInt64(testenv.Must(arena.Alloc[int64](a)), 1))
		testenv.Must(arena.Alloc[int32](a))
		assert.EqualValues(t, 1, atomic.AddInt64(&testenv.Must(arena.AlignedSlice[int64](a, 1, 1))[0], 1))
	}
}

func TestLargeAmountsDoNotOverflow(t *testing.T) {
	s, a := fresh(t, arena.Keep(1<<32))
	testenv.Must(arena.Alloc[int](a))
	require.NoError(t, a.Reset())
	assert.Positive(t, s.Usage().Bytes, "the chunk is kept")
	_, err := arena.AlignedSlice[byte](a, sys.MaxSize, 1<<30)
	assert.ErrorContains(t, err, "more than can be addressed")
}

func TestOwnerIsChargedForExactlyTheChunksThatAreMapped(t *testing.T) {
	s, a := fresh(t, arena.Keep(0))
	const size = 64 << 20 // Each fills a chunk.
	var marks []arena.Mark
	for range 4 {
		marks = append(marks, a.Mark())
		testenv.Must(arena.Slice[byte](a, size))
	}
	for n, mark := range slices.Backward(marks) {
		require.NoError(t, a.Rewind(mark))
		assert.Equal(t, lifecycle.Usage{Resources: 1, Mappings: n, Bytes: int64(n) * size}, s.Usage())
	}
}

func TestResetClosesTheScopeBeforeTakingMemoryBack(t *testing.T) {
	_, a := fresh(t)
	failure := errors.New("failure")
	for _, end := range []func() error{a.Reset, a.Close} {
		n := testenv.Must(arena.Alloc[int64](a))
		*n = 42
		old := a.Scope()
		testenv.Must(old.Defer("reader", func() error {
			assert.EqualValues(t, 42, *n)
			return failure
		}))
		assert.Equal(t, lifecycle.Usage{Resources: 1, Bytes: 8}, a.Usage())
		assert.ErrorIs(t, end(), failure)
		assert.Error(t, old.Context().Err())
		lifecycle.AssertEmpty(t, a)
	}
	_, err := arena.Alloc[int64](a)
	assert.ErrorIs(t, err, lifecycle.ErrClosed)
	assert.ErrorIs(t, a.Reset(), lifecycle.ErrClosed)
	assert.Error(t, a.Scope().Context().Err())
}

func TestSteadyLoopMakesNoSystemCall(t *testing.T) {
	s, a := fresh(t, arena.Keep(8<<20))
	round := func() {
		for _, n := range []int{10, 100_000, 3 << 20, 70_000} {
			testenv.Must(arena.Slice[byte](a, n))
		}
		require.NoError(t, a.Reset())
	}
	round()
	restore := sys.Inject(func(op string) error { return errors.New("unexpected " + op) })
	round()
	round()
	restore()

	testenv.Must(arena.Slice[byte](a, 50<<20))
	require.NoError(t, a.Reset())
	assert.LessOrEqual(t, s.Usage().Bytes, int64(8<<20))
}

func TestArenaFillsItsLimitAndNoMore(t *testing.T) {
	root, _ := fresh(t)
	a := testenv.Must(arena.New(root.Child("s", lifecycle.Limit(lifecycle.Usage{Bytes: 23 << 16}))))
	var err error
	for err == nil {
		_, err = arena.Slice[byte](a, 1024)
	}
	assert.ErrorIs(t, err, lifecycle.ErrLimit)
	assert.EqualValues(t, 23<<16, a.Usage().Bytes)
}

func TestCloseFromAnotherGoroutine(t *testing.T) {
	s, _ := fresh(t)
	for range 100 {
		a := testenv.Must(arena.New(s))
		closed := testenv.Go(a.Close)
		var err error
		for i := 0; err == nil; i++ {
			if _, err = arena.CString(a, "some text"); i%50 == 0 && err == nil {
				err = a.Reset()
			}
		}
		assert.ErrorIs(t, err, lifecycle.ErrClosed)
		require.NoError(t, testenv.Recv(t, closed))
	}
}

func TestForgottenArenaIsALeak(t *testing.T) {
	s, older := fresh(t)
	check := lifecycle.StartCheck(lifecycle.Patience(0))
	older.Scope()
	testenv.Must(arena.Alloc[int](testenv.Must(arena.New(s, arena.Name("scratch")))))
	report := check.Finish()
	require.Len(t, report.Leaks, 1)
	assert.Equal(t, []string{t.Name() + "/scratch"}, report.Leaks[0].Names)
}

func TestEverySystemCallMayFail(t *testing.T) {
	testenv.Tracing(t, tracing.Off)
	testenv.FailEveryCall(t, func(s *lifecycle.Scope) error {
		a := testenv.Must(arena.New(s, arena.Keep(0)))
		_, small := arena.Slice[byte](a, 10)
		_, large := arena.Slice[byte](a, 1<<20)
		return errors.Join(small, large, a.Reset())
	}, nil)
}

func TestKeptPagesNeverCrowdOutALargerStep(t *testing.T) {
	root, _ := fresh(t)
	a := testenv.Must(arena.New(root.Child("s", lifecycle.Limit(lifecycle.Usage{Bytes: 1 << 20})), arena.Keep(1<<20)))
	step := func(n int) {
		testenv.Must(arena.Slice[byte](a, n))
		testenv.Must(arena.Slice[byte](a, 64))
		require.NoError(t, a.Reset())
	}
	step(640 << 10)
	step(704 << 10)
	defer sys.Inject(func(op string) error { return errors.New("unexpected " + op) })()
	step(704 << 10)
}

func TestResetFromAReleaseIsRefused(t *testing.T) {
	_, a := fresh(t)
	n := testenv.Must(arena.Alloc[int](a))
	*n = 42
	testenv.Must(a.Scope().Defer("reader", func() error { assert.Equal(t, 42, *n); return nil }))
	assert.ErrorContains(t, testenv.Must(a.Scope().Defer("resetter", a.Reset)).Close(), "reset it afterwards")
	assert.NoError(t, a.Reset())
}
