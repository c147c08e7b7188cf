package lifecycle_test

import (
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/goroutine"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func TestCallsInARunEachRunOnceHoweverTheyEnd(t *testing.T) {
	s := checked(t).Child("thread", lifecycle.OnThread())
	const senders = 3
	rounds, ran := testenv.Rounds(3000), 0 // The race detector watches over ran.
	var wg sync.WaitGroup
	for range senders {
		wg.Go(func() {
			for i := range rounds {
				end := map[int]func(){7: func() { panic(i) }, 57: runtime.Goexit}[i%100]
				if end == nil {
					assert.Same(t, io.EOF, s.DoOnThread(func() error { ran++; return io.EOF }))
					continue
				}
				ended := make(chan string)
				go func() {
					defer func() { ended <- fmt.Sprint(recover()) }()
					t.Error("it returned", s.DoOnThread(func() error { ran++; end(); return nil }))
				}()
				assert.Contains(t, []string{fmt.Sprint(i), "<nil>"}, <-ended)
			}
		})
	}
	wg.Wait()
	assert.Equal(t, senders*rounds, ran)

	testenv.Until(t, "the thread sleeps", func() bool {
		return !strings.Contains(string(goroutine.Traceback(true)), "wait.spin(")
	})
}

func TestARunOfCallsShutsOutNeitherOthersNorClose(t *testing.T) {
	s := checked(t).Child("thread", lifecycle.OnThread())
	var calls atomic.Int64
	busy := testenv.Go(func() (err error) {
		for err == nil {
			err = s.DoOnThread(func() error { calls.Add(1); return nil })
		}
		return err
	})
	testenv.Until(t, "the run has begun", func() bool { return calls.Load() > 100 })
	for range 100 {
		require.NoError(t, s.DoOnThread(nothing))
	}
	require.NoError(t, s.Close())
	assert.ErrorIs(t, testenv.Recv(t, busy), lifecycle.ErrClosed)
}
