//go:build linux || darwin

package worker_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
)

var double = worker.Define("double", func(_ *lifecycle.Scope, a *shm.Array[byte]) (none, error) {
	a.Data()[0] *= 2
	return none{}, nil
})

func TestGuardedArraysAreStillSharedWithWorkers(t *testing.T) {
	testenv.Native(t)
	testenv.Tracing(t, tracing.On)
	lifecycle.AssertNoLeaks(t)
	s := lifecycle.NewTestScope(t)
	w, st := testenv.Must(worker.Start(s)), testenv.Must(shm.NewStore(s, 1))
	var stale []byte
	for i := range byte(4) {
		a := testenv.Must(shm.NewArray[byte](s, shm.Shape{1}, shm.In(st)))
		a.Data()[0] += i
		testenv.Must(double.Call(t.Context(), w, a))
		assert.Equal(t, 2*i, a.Data()[0])
		assert.True(t, stale == nil || testenv.Faults(&stale[0]))
		stale = a.Data()
		require.NoError(t, a.Close())
	}
}
