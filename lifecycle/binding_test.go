package lifecycle_test

import (
	"errors"
	"fmt"
	"io"
	"math/bits"
	"reflect"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func TestCallHasAResultAndDoesNotAllocate(t *testing.T) {
	if !asShipped && bits.UintSize == 32 {
		t.Skip("here a traced Use reads a traceback to learn its goroutine")
	}
	r, offset := testenv.Must(lifecycle.Own(checked(t), "id", 40, ignore)), 2
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		if sum, err := lifecycle.Call(r, func(id int) ([2]int, error) { return [2]int{id + offset}, io.EOF }); sum[0] != 42 || !errors.Is(err, io.EOF) {
			t.Error(sum, err)
		}
	}))
	assert.ErrorContains(t, errorOf(lifecycle.Call[int, int](r, nil)), "the function is nil")
	require.NoError(t, r.Close())
	assert.ErrorIs(t, errorOf(valueOf(r)), lifecycle.ErrClosed)
}

func TestAVerbatimErrorArrivesAsItself(t *testing.T) {
	s, own := checked(t), errors.New("No such file or directory")
	fail := func(int) error { return lifecycle.Verbatim(own) }
	assert.Same(t, own, errorOf(lifecycle.Acquire(s, "file", func() (int, error) { return 0, fail(0) }, ignore)))
	for _, s := range []*lifecycle.Scope{s, s.Child("thread", lifecycle.OnThread())} {
		assert.Same(t, own, testenv.Must(lifecycle.Own(s, "file", 0, fail)).Close())
	}
	wrapped := testenv.Must(s.Defer("file", func() error { return fmt.Errorf("sync: %w", fail(0)) })).Close()
	assert.ErrorIs(t, wrapped, own)
	assert.ErrorContains(t, wrapped, "/file: sync: No such")
	assert.NoError(t, lifecycle.Verbatim(nil))
}

// reachable counts the values that reflection finds from v, as printers and comparers do.
func reachable(v reflect.Value, seen map[uintptr]bool) int {
	n := 1
	switch v.Kind() {
	case reflect.Pointer:
		if !seen[v.Pointer()] {
			seen[v.Pointer()] = true
			n += reachable(v.Elem(), seen)
		}
	case reflect.Interface:
		n += reachable(v.Elem(), seen)
	case reflect.Struct:
		for i := range v.NumField() {
			n += reachable(v.Field(i), seen)
		}
	default:
	}
	return n
}

func TestReflectionStopsAtARefAScopeAndAHandle(t *testing.T) {
	type wrapper struct {
		scope  *lifecycle.Scope
		ref    *lifecycle.Ref[*string]
		handle lifecycle.Handle
	}
	s, secret := checked(t), "freed memory"
	wrap := func() wrapper {
		r := testenv.Must(lifecycle.Own(s, "model", &secret, ignore))
		return wrapper{s, r, r.Handle()}
	}
	a, b := wrap(), wrap()
	assert.Less(t, reachable(reflect.ValueOf(a), map[uintptr]bool{}), 16)
	assert.NotContains(t, fmt.Sprintf("%v %+v %#v", a.ref, a.scope, a.handle), "model")
	assert.Equal(t, a, wrapper{s, a.ref, a.ref.Handle()})
	assert.NotEqual(t, a.ref, b.ref)
	assert.NotEqual(t, a.handle, b.handle)
}

func TestALibraryWithOneLockNeedsNoOther(t *testing.T) {
	root := checked(t)
	for range testenv.Rounds(200) {
		var lock sync.Mutex
		live := map[*int]bool{}
		release := func(p *int) error {
			lock.Lock()
			defer lock.Unlock()
			assert.True(t, live[p])
			delete(live, p)
			return nil
		}
		s := root.Child("context")
		base := testenv.Must(s.Defer("base", nothing))
		closed := testenv.Go(s.Close)
		var last *lifecycle.Ref[*int]
		for refused := false; !refused; {
			lock.Lock()
			if p, err := last.Peek(); err == nil {
				assert.True(t, live[p])
			}
			p := new(int)
			r, err := lifecycle.TryOwn(s, "object", p, release, lifecycle.DependsOn(base))
			if refused = err != nil; refused {
				assert.ErrorIs(t, err, lifecycle.ErrClosed)
			} else {
				last, live[p] = r, true
			}
			lock.Unlock()
		}
		require.NoError(t, testenv.Recv(t, closed))
		require.Empty(t, live)
	}
	full := root.Child("full", lifecycle.Limit(lifecycle.Usage{Resources: -1}))
	assert.ErrorIs(t, errorOf(lifecycle.TryOwn(full, "object", 1, func(int) error { panic("released") })), lifecycle.ErrLimit)
}

func TestAScopeThatOnlyGrowsIsAFindingOfTheGrowthCheck(t *testing.T) {
	s := checked(t)
	for kind, step := range map[lifecycle.LeakKind]func(){
		lifecycle.LeakEntry: func() { testenv.Must(lifecycle.Own(s, "ring", 1, ignore)) },
		lifecycle.LeakScope: func() { s.Child("episode") },
	} {
		report := testenv.Must(lifecycle.CheckGrowth(step, lifecycle.Steps(40)))
		require.Len(t, report.Leaks, 1, report)
		assert.Equal(t, kind, report.Leaks[0].Kind)
		assert.Contains(t, report.Leaks[0].Names[0], s.Path())
	}
	whole := testenv.Must(lifecycle.Own(s, "polygon", 1, ignore))
	lifecycle.AssertNoGrowth(t, func() { _ = lifecycle.Part(whole, 2).Use(ignore) }, lifecycle.Steps(40))
}
