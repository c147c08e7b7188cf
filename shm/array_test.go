//go:build linux || darwin || windows

package shm_test

import (
	"math"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
)

var roles = map[string]func([]string){"save and die": saveAndDie}

func TestMain(m *testing.M) {
	testenv.Play(roles)
	lifecycle.VerifyTestMain(m)
}

func checked(t *testing.T) *lifecycle.Scope {
	lifecycle.AssertNoLeaks(t)
	t.TempDir() // Its folders are then removed after the scope has closed, as Windows needs.
	return lifecycle.NewTestScope(t)
}

func second(_ any, err error) error { return err }

func TestArrayIsZeroedAndRowMajor(t *testing.T) {
	s, shape := checked(t), shm.Shape{2, 3, 4}
	a := testenv.Must(shm.NewArray[int32](s, shape))
	shape[0], a.Shape()[1] = 9, 9
	assert.Equal(t, shm.Shape{2, 3, 4}, a.Shape())
	assert.Equal(t, make([]int32, 24), a.Data())
	assert.Equal(t, lifecycle.Usage{Resources: 1, FDs: 1, Mappings: 1, Bytes: 96}, s.Usage())
	for i := range a.Data() {
		a.Data()[i] = int32(i)
	}

	require.NoError(t, a.Set(-1, 1, 2, 0))
	assert.EqualValues(t, 7, testenv.Must(a.At(0, 1, 3)))
	assert.Equal(t, []int32{-1, 21, 22, 23}, testenv.Must(a.View(1, 2)))
	plane := testenv.Must(a.View(0))
	assert.Equal(t, []int{12, 12}, []int{len(plane), cap(plane)})
	assert.Same(t, &a.Data()[0], &plane[0])

	require.NoError(t, a.Close())
	assert.Nil(t, a.Data())
	for _, err := range []error{a.Set(1, 0, 0, 0), second(a.View()), a.Use(func([]int32) error { return nil })} {
		assert.ErrorIs(t, err, lifecycle.ErrClosed)
	}
}

func TestScalarAndEmptyShapes(t *testing.T) {
	s := checked(t)
	assert.Zero(t, testenv.Must(testenv.Must(shm.NewArray[float64](s, nil)).At()))
	empty := testenv.Must(shm.NewArray[float64](s, shm.Shape{3, 0}))
	assert.Equal(t, []float64{}, empty.Data())
	assert.Empty(t, testenv.Must(empty.View(2)))
}

func TestCloseWaitsForUse(t *testing.T) {
	a := testenv.Must(shm.NewArray[byte](checked(t), shm.Shape{1}))
	var closed <-chan error
	require.NoError(t, a.Use(func(data []byte) error {
		closed = testenv.Go(a.Close)
		testenv.Until(t, "Close has begun", func() bool { return a.Set(1, 0) != nil })
		data[0] = 2
		return nil
	}))
	require.NoError(t, testenv.Recv(t, closed))
}

func TestShortageIsAnError(t *testing.T) {
	s := checked(t)
	_, err := shm.NewArray[float64](s, shm.Shape{1 << 20, 1 << 20})
	if strconv.IntSize == 32 {
		assert.ErrorContains(t, err, "more than can be addressed")
	} else {
		assert.ErrorIs(t, err, syscall.ENOMEM)
		assert.ErrorContains(t, err, "8 TiB is more than")
	}
}

func TestBadInputIsAnError(t *testing.T) {
	s := checked(t)
	a := testenv.Must(shm.NewArray[int](s, shm.Shape{2, 3}))
	for want, errs := range map[string][]error{
		"is negative":                {second(shm.NewArray[int](s, shm.Shape{-2, -2}))},
		"more than can be addressed": {second(shm.NewArray[int](s, shm.Shape{1 << (strconv.IntSize / 2), 1 << (strconv.IntSize / 2)})), second(shm.NewArray[int](s, shm.Shape{0, math.MaxInt}))},
		"field Name":                 {second(shm.NewArray[struct{ Name string }](s, nil))},
		"limit exceeded":             {second(shm.NewArray[int](s.Child("c", lifecycle.Limit(lifecycle.Usage{FDs: -1})), nil))},
		"out of range on axis 1":     {second(a.At(0, 3)), a.Set(1, 0, -1)},
		"one for each axis":          {second(a.At(0)), second(a.View(0, 0, 0))},
		"is nil":                     {a.Use(nil)},
	} {
		for _, err := range errs {
			assert.ErrorContains(t, err, want)
		}
	}
	assert.Equal(t, 1, s.Usage().Resources)
}

func TestEverySystemCallOfNewArrayMayFail(t *testing.T) {
	testenv.Tracing(t, tracing.Off)
	testenv.FailEveryCall(t, func(s *lifecycle.Scope) error { return second(shm.NewArray[int](s, shm.Shape{1000})) }, nil)
}
