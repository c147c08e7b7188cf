//go:build linux || darwin

package worker_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
)

func TestDeadlineOverAnArrayCancelsOnlyItsCallsAndTheyAreReported(t *testing.T) {
	if !testenv.Aside(t) {
		return
	}
	s, w := started(t)
	store, episode := testenv.Must(shm.NewStore(s, 1<<20)), s.Child("episode")
	kept, recalled := newFlags(s, shm.In(store)), newFlags(episode, shm.In(store))
	first := testenv.Must(hold.Go(t.Context(), w, kept))
	require.NoError(t, hold.Send(t.Context(), w, recalled))
	require.NoError(t, hold.Send(t.Context(), w, recalled))
	last := testenv.Must(hold.Go(t.Context(), w, recalled))

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, episode.Shutdown(ended), lifecycle.ErrBusy, "the calls wait behind another")
	kept.Data()[proceed].Store(1)
	require.NoError(t, episode.Close())
	assert.NoError(t, second(first.Wait(t.Context())))
	assert.ErrorIs(t, second(last.Wait(t.Context())), lifecycle.ErrClosed)
	lost := w.Flush(t.Context())
	assert.ErrorIs(t, lost, context.Canceled)
	assert.Len(t, multierr.Errors(lost), 2)
}

func TestCloseOfAnArrayNewerThanItsWorkerLetsCallsOutlastGrace(t *testing.T) {
	s, w := started(t, worker.Grace(0))
	f := newFlags(s)
	data := f.Data()
	future := testenv.Must(hold.Go(t.Context(), w, f))
	closed := testenv.Go(s.Close)
	testenv.Until(t, "the array's turn comes", func() bool { return second(f.At(0)) != nil })
	data[proceed].Store(1)
	assert.NoError(t, second(future.Wait(t.Context())))
	assert.NoError(t, testenv.Recv(t, closed))
}
