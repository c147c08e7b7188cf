//go:build linux || darwin || windows

package shm_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
)

var page = os.Getpagesize()

func pages(s *lifecycle.Scope, st *shm.Store, n int) (*shm.Array[byte], error) {
	return shm.NewArray[byte](s, shm.Shape{n * page}, shm.In(st))
}

func TestStoreIsChargedForItsArraysAndClosesThem(t *testing.T) {
	s := checked(t)
	st := testenv.Must(shm.NewStore(s, 1<<30))
	for elsewhere := s.Child("elsewhere"); st.Stats().Arrays < 100; {
		testenv.Must(pages(elsewhere, st, 3)).Data()[3*page-1] = 1
	}
	assert.Equal(t, lifecycle.Usage{Resources: 101, FDs: 1, Mappings: 1, Bytes: int64(300 * page)}, s.Usage())
	require.NoError(t, st.Close())
	lifecycle.AssertEmpty(t, s)
	assert.ErrorIs(t, second(pages(s, st, 1)), lifecycle.ErrClosed)
}

func TestFreedRangesMergeAndIdlePagesAreCapped(t *testing.T) {
	s := checked(t)
	st := testenv.Must(shm.NewStore(s, int64(8*page), shm.Keep(int64(3*page))))
	var arrays []*shm.Array[byte]
	for range 4 {
		arrays = append(arrays, testenv.Must(pages(s, st, 2)))
	}
	require.NoError(t, errors.Join(arrays[0].Close(), arrays[2].Close()))
	_, err := pages(s, st, 3)
	assert.ErrorIs(t, err, lifecycle.ErrLimit)
	assert.ErrorContains(t, err, "in 2 arrays")

	require.NoError(t, arrays[1].Close())
	p, idle := int64(page), int64(3*page)
	if !takesPagesBack {
		idle = 6 * p
	}
	assert.Equal(t, shm.StoreStats{Arrays: 1, Capacity: 8 * p, InUse: 2 * p, Idle: idle, LargestFree: 6 * p, Fresh: 8 * p}, st.Stats())
	assert.Equal(t, []int64{2*p + idle, 2*p + idle}, []int64{resident(st), s.Usage().Bytes})
	testenv.Must(pages(s, st, 6))
	assert.Equal(t, idle, st.Stats().Reused)
}

func TestRandomArraysAreZeroedAndApart(t *testing.T) {
	s := checked(t)
	st := testenv.Must(shm.NewStore(s, int64(200*page), shm.Keep(int64(20*page))))
	var wg sync.WaitGroup
	for seed := range uint64(4) {
		wg.Go(func() {
			random, own := rand.New(rand.NewPCG(seed, 0)), byte(seed+1)
			holds := func(a *shm.Array[byte], v byte) bool { return bytes.Count(a.Data(), []byte{v}) == len(a.Data()) }
			var live []*shm.Array[byte]
			for range 500 {
				a, err := shm.NewArray[byte](s, shm.Shape{random.IntN(9 * page)}, shm.In(st))
				if err == nil {
					assert.True(t, holds(a, 0))
					copy(a.Data(), bytes.Repeat([]byte{own}, len(a.Data())))
					live = append(live, a)
				}
				for len(live) > 0 && (random.IntN(2) == 0 || len(live) > 15) {
					i := random.IntN(len(live))
					assert.True(t, holds(live[i], own))
					assert.NoError(t, live[i].Close())
					live = slices.Delete(live, i, i+1)
				}
			}
			for _, a := range live {
				assert.NoError(t, a.Close())
			}
		})
	}
	wg.Wait()
	stats := st.Stats()
	assert.Equal(t, []int64{0, stats.Capacity, resident(st)}, []int64{stats.InUse, stats.LargestFree, stats.Idle})
}

func TestBadStoreInput(t *testing.T) {
	testenv.Native(t) // the emulator wants memory for all of a store
	s := checked(t)
	available, _ := procfs.AvailableMemory()
	tooMuch := min(2*min(available, 1<<42)+8<<30, math.MaxInt/2)
	st := testenv.Must(shm.NewStore(s, tooMuch, shm.Keep(1<<40)))
	for want, err := range map[string]error{
		"zero or more":   second(shm.NewStore(s, -1)),
		"has no store":   second(pages(s, nil, 1)),
		"leave out":      second(shm.NewArray[byte](s, nil, shm.In(st), shm.Sparse())),
		"NewArray alone": second(shm.CreateFile[byte](s, "x", nil, shm.In(st))),
	} {
		assert.ErrorContains(t, err, want)
	}
	if strconv.IntSize == 64 { // Otherwise the machine may have more than can be asked for.
		assert.ErrorContains(t, second(shm.NewArray[byte](s, shm.Shape{int(tooMuch)}, shm.In(st))), "has available")
	}
	assert.Zero(t, s.Usage().Bytes)
}

func TestEverySystemCallOfAStoreMayFail(t *testing.T) {
	testenv.Tracing(t, tracing.Off)
	testenv.FailEveryCall(t, func(s *lifecycle.Scope) error {
		st, errs := shm.NewStore(s, 1<<20, shm.Keep(int64(page)))
		for n := 1; st != nil && n < 4; n++ {
			a, err := pages(s, st, n)
			if err == nil {
				assert.Equal(t, make([]byte, n*page), a.Data())
				a.Data()[n*page-1] = 1
			}
			errs = errors.Join(errs, err, a.Close())
		}
		return errs
	}, nil)
}

func BenchmarkStoreArray(b *testing.B) {
	for _, holes := range []int{0, 10_000} {
		b.Run(fmt.Sprint("holes=", holes), func(b *testing.B) {
			s := lifecycle.NewScope("bench")
			defer s.Close()
			st := testenv.Must(shm.NewStore(s, 1<<30))
			arrays := make([]*shm.Array[byte], 2*holes)
			for i := range arrays {
				arrays[i] = testenv.Must(pages(s, st, 1))
			}
			for i := range holes {
				testenv.Check(arrays[2*i].Close())
			}
			for b.Loop() {
				testenv.Check(testenv.Must(pages(s, st, 1)).Close())
			}
		})
	}
}

func TestNilAndZeroStoreHoldNothing(t *testing.T) {
	s := checked(t)
	for _, st := range []*shm.Store{nil, {}} {
		v := reflect.ValueOf(st)
		for i := range v.NumMethod() {
			for _, result := range v.Method(i).Call(nil) {
				assert.Zero(t, result.Interface(), v.Type().Method(i).Name)
			}
		}
		for n := range 2 {
			a, err := pages(s, st, n)
			assert.Nil(t, a)
			assert.ErrorIs(t, err, fs.ErrInvalid)
		}
	}
	assert.Error(t, second(shm.NewStore(nil, 1, nil)))
	assert.Error(t, second(shm.NewStore(new(lifecycle.Scope), 1)))
	lifecycle.AssertEmpty(t, s)
}
