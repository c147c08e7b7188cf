//go:build cgo

package scoped_test

import (
	"cmp"
	"math"
	"runtime"
	"syscall"
	"testing"
	"unsafe"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	_ "github.com/tenure/tenure/lifecycle/ctrace" // With it, a check finds a block or a handle that is left.
	"github.com/tenure/tenure/lifecycle/scoped"
)

func second[T any](_ T, err error) error { return err }

func TestEachThingLastsAsLongAsItsScope(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	s := lifecycle.NewTestScope(t)
	assert.Equal(t, "naïve\x00", unsafe.String(testenv.Must(scoped.CString[byte](s, "naïve")), 7))
	assert.Zero(t, *testenv.Must(scoped.CString[int8](s, "")))
	assert.Equal(t, []float64{0, 0, 0}, testenv.Must(scoped.Malloc[float64](s, 3)))
	none := testenv.Must(scoped.Malloc[*int](s, 0))
	assert.Empty(t, none)
	assert.NotNil(t, unsafe.SliceData(none))
	h := testenv.Must(scoped.Handle(s, "callback"))
	assert.Equal(t, "callback", h.Value())

	pinned := func() weak.Pointer[[64]byte] {
		p := new([64]byte)
		require.NoError(t, scoped.Pin(s, p))
		return weak.Make(p)
	}()
	runtime.GC()
	assert.NotNil(t, pinned.Value())
	assert.Equal(t, lifecycle.Usage{Resources: 6, Bytes: 7 + 1 + 24}, s.Usage())

	require.NoError(t, s.Close())
	assert.Panics(t, func() { h.Value() })
	runtime.GC()
	assert.Nil(t, pinned.Value())
}

func TestARefusalLeavesNothing(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	s := lifecycle.NewTestScope(t)
	assert.ErrorContains(t, second(scoped.CString[byte](s, "a\x00b")), "byte 1 is zero")
	assert.ErrorContains(t, second(scoped.Malloc[int64](s, -1)), "check the count")
	assert.ErrorContains(t, second(scoped.Malloc[int64](s, math.MaxInt/4)), "check the count")
	assert.ErrorContains(t, scoped.Pin[int](s, nil), "the pointer is nil")
	assert.ErrorIs(t, second(scoped.Malloc[byte](s.Child("small", lifecycle.Limit(lifecycle.Usage{Bytes: 8})), 9)), lifecycle.ErrLimit)
	assert.Zero(t, s.Usage())

	require.NoError(t, s.Close())
	for _, s := range []*lifecycle.Scope{s, nil} {
		for _, err := range []error{second(scoped.CString[byte](s, "a")), second(scoped.Malloc[byte](s, 1)), second(scoped.Handle(s, 1)), scoped.Pin(s, new(int))} {
			assert.Error(t, err)
		}
	}
}

// These make no system call through the seam, so a limit refuses the first of them, then the second, and so on.
func TestARefusalAtEachStepLeavesNothing(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	s := lifecycle.NewTestScope(t)
	steps := []func(*lifecycle.Scope) error{
		func(s *lifecycle.Scope) error { return second(scoped.CString[byte](s, "a")) },
		func(s *lifecycle.Scope) error { return second(scoped.Malloc[int32](s, 2)) },
		func(s *lifecycle.Scope) error { return second(scoped.Handle(s, 1)) },
		func(s *lifecycle.Scope) error { return scoped.Pin(s, new(int)) },
	}
	for refused := range steps {
		limited := s.Child("limited", lifecycle.Limit(lifecycle.Usage{Resources: cmp.Or(refused, -1)}))
		for _, step := range steps[:refused] {
			require.NoError(t, step(limited))
		}
		assert.ErrorIs(t, steps[refused](limited), lifecycle.ErrLimit)
		require.NoError(t, limited.Close())
	}
	assert.ErrorIs(t, second(scoped.Malloc[byte](s, math.MaxInt)), syscall.ENOMEM)
	assert.Zero(t, s.Usage())
	runtime.GC() // The runtime panics if it collects a Pinner that still has a pin.
}
