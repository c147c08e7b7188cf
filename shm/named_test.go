//go:build linux || darwin || windows

package shm_test

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/mmap"
	"github.com/tenure/tenure/shm"
)

// uniqueName is short enough for C and Python to open on macOS.
func uniqueName() string { return "tenure-test-" + strconv.FormatUint(rand.Uint64(), 36) }

// exists reports whether there is a segment of a name, whatever its size.
func exists(name string) bool {
	return !errors.Is(lifecycle.Run("probe", func(s *lifecycle.Scope) error { return second(shm.OpenNamed[byte](s, name, shm.Shape{0})) }), fs.ErrNotExist)
}

// answer prints text for each line of the input.
func answer(text any) {
	in := bufio.NewReader(os.Stdin)
	for _, err := in.ReadString('\n'); err == nil; _, err = in.ReadString('\n') {
		fmt.Println(text)
	}
}

func init() {
	roles["creator"] = func(args []string) {
		testenv.Check(testenv.Must(shm.CreateNamed[int](lifecycle.NewScope("child"), args[0], nil)).Set(7))
		answer("made")
	}
}

func TestNameLastsForAsLongAsItsCreatorsArray(t *testing.T) {
	s, prefix := checked(t), uniqueName()
	for _, name := range []string{prefix, "/" + prefix + "-é", prefix + strings.Repeat("n", 255-len(prefix))} {
		ours := testenv.Must(shm.CreateNamed[int32](s, name, shm.Shape{3}))
		assert.Equal(t, lifecycle.Usage{Resources: 1, FDs: segment.CreatorFDs, Mappings: 1, Bytes: 12}, s.Usage())
		assert.ErrorIs(t, second(shm.CreateNamed[int32](s, name, nil)), fs.ErrExist)
		assert.ErrorContains(t, second(shm.OpenNamed[int32](s, name, shm.Shape{page})), "use the type and shape that its creator did")
		theirs, reader := testenv.Must(shm.OpenNamed[int32](s, name, shm.Shape{3})), testenv.Must(shm.OpenNamed[int32](s, name, shm.Shape{3}, shm.ReadOnly()))
		require.NoError(t, errors.Join(ours.Set(1, 0), theirs.Set(2, 1), ours.Flush(), theirs.Flush(), theirs.Close()))
		assert.ErrorIs(t, reader.Set(3, 2), mmap.ErrFault)
		assert.True(t, exists(name))

		require.NoError(t, ours.Close())
		assert.False(t, exists(name))
		next := testenv.Must(shm.CreateNamed[int32](s, name, shm.Shape{3}))
		assert.Equal(t, [][]int32{{1, 2, 0}, {0, 0, 0}}, [][]int32{reader.Data(), next.Data()})
		require.NoError(t, errors.Join(reader.Close(), next.Close()))
	}
}

func TestEmptyArrayHasANameToo(t *testing.T) {
	s, name := checked(t), uniqueName()
	testenv.Must(shm.CreateNamed[int](s, name, shm.Shape{0}))
	assert.Equal(t, []int{}, testenv.Must(shm.OpenNamed[int](s, name, shm.Shape{0})).Data())
}

func TestOneOfManyCreatorsGetsANameWhileOthersSweep(t *testing.T) {
	s, name := checked(t), uniqueName()
	for range testenv.Rounds(200) {
		var made atomic.Int32
		require.NoError(t, s.Run("round", func(s *lifecycle.Scope) error {
			var racers sync.WaitGroup
			for range 3 {
				racers.Go(func() { assert.Empty(t, testenv.Must(shm.RemoveStale(name))) })
				racers.Go(func() {
					if _, err := shm.CreateNamed[int](s, name, nil); err == nil {
						made.Add(1)
					} else {
						assert.ErrorIs(t, err, fs.ErrExist)
					}
				})
			}
			racers.Wait()
			return second(shm.OpenNamed[int](s, name, nil))
		}))
		require.EqualValues(t, 1, made.Load())
	}
}

func TestLeakedNamedArrayIsOneEntry(t *testing.T) {
	testenv.Tracing(t, tracing.On)
	s := checked(t)
	check := lifecycle.StartCheck(lifecycle.Patience(0))
	testenv.Must(shm.CreateNamed[int](s, uniqueName(), nil, shm.Name("leaked")))
	report := check.Finish()
	require.Len(t, report.Leaks, 1, report)
	assert.Equal(t, []string{t.Name() + "/leaked"}, report.Leaks[0].Names)
}

func TestPythonAndGoOpenEachOthersNames(t *testing.T) {
	s, ours, theirs := checked(t), uniqueName(), uniqueName()
	py := python(t, s, t.TempDir())
	a := testenv.Must(shm.CreateNamed[int32](s, "/"+ours, shm.Shape{3}))
	a.Data()[0] = 11
	assert.Equal(t, "[11, 0, 0]", py("(a := np.frombuffer((m := shared_memory.SharedMemory('%s')).buf, 'i4', 3)).tolist()", ours))
	py("a.fill(5)")
	assert.Equal(t, []int32{5, 5, 5}, a.Data())
	require.NoError(t, a.Close())
	py("(a := None), m.close()")
	assert.False(t, exists(ours))

	py("(b := np.frombuffer((n := shared_memory.SharedMemory('%s', True, 16)).buf, 'f8', 2)).fill(1.5)", theirs)
	assert.ErrorContains(t, second(shm.OpenNamed[float64](s, theirs, shm.Shape{page})), fmt.Sprint("needs ", 8*page))
	b := testenv.Must(shm.OpenNamed[float64](s, theirs, shm.Shape{2}))
	b.Data()[1]++
	assert.Equal(t, "[1.5, 2.5]", py("b.tolist()"))
	require.NoError(t, b.Close())
	assert.Empty(t, testenv.Must(shm.RemoveStale(theirs)))
	assert.True(t, exists(theirs))
	py("n.unlink()")
}

func TestBadNames(t *testing.T) {
	s := checked(t)
	for _, name := range []string{"a/b", "", "..", "a\x00b", strings.Repeat("n", 256)} {
		assert.ErrorContains(t, second(shm.CreateNamed[int](s, name, nil)), "not a segment name")
		assert.ErrorContains(t, second(shm.OpenNamed[int](s, name, nil)), "not a segment name")
	}
	assert.ErrorIs(t, second(shm.OpenNamed[int](s, uniqueName(), nil)), fs.ErrNotExist)
}

func TestEverySystemCallOfNamingMayFail(t *testing.T) {
	testenv.Tracing(t, tracing.Off)
	live, name := uniqueName(), uniqueName()
	testenv.Must(shm.CreateNamed[int](checked(t), live, nil))
	testenv.FailEveryCall(t, func(s *lifecycle.Scope) error {
		return errors.Join(second(shm.CreateNamed[int](s, name, nil)), second(shm.OpenNamed[int](s, live, nil)), second(shm.StaleNames(live)), second(shm.RemoveStale(live)))
	}, func(bool) {
		assert.Equal(t, []bool{false, true}, []bool{exists(name), exists(live)})
	})
}
