package shortage

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/arena"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
)

// reuser returns work that would have the guard map more. It needs no mapping of its own.
func reuser(t *testing.T, s *lifecycle.Scope, size, arrays int) func() {
	a, st := testenv.Must(arena.New(s)), testenv.Must(shm.NewStore(s, int64(size*arrays)))
	testenv.Must(arena.Slice[byte](a, size))
	return func() {
		for range 3 {
			require.NoError(t, a.Reset())
			b := testenv.Must(arena.Slice[byte](a, size))
			require.Zero(t, b[size-1])
			b[size-1] = 1
			require.NoError(t, s.Run("round", func(s *lifecycle.Scope) error {
				for range arrays {
					b := testenv.Must(shm.NewArray[byte](s, shm.Shape{size}, shm.In(st))).Data()
					require.Zero(t, b[size-1])
					b[size-1] = 1
				}
				return nil
			}))
		}
	}
}

func TestGuardGivesWayWhenNoMappingIsLeft(t *testing.T) {
	if !testenv.Alone(t, nil) {
		return
	}
	testenv.Tracing(t, tracing.On)
	lifecycle.AssertNoLeaks(t)
	useUp := mappingsUsedUp(t)
	work := reuser(t, lifecycle.NewTestScope(t), os.Getpagesize(), 16)
	work() // The shortage finds ranges already shut, and the heap already grown.
	defer useUp()()
	work()
}
