//go:build linux || darwin

package worker_test

import (
	"testing"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm/worker"
)

var meet = worker.DefineTeam("meet", func(_ *lifecycle.Scope, m *worker.Member, times int) (_ none, err error) {
	for ; times > 0 && err == nil; times-- {
		err = m.Barrier()
	}
	return none{}, err
})

// untracedTeam turns tracing off here and in the workers, as it is outside tests.
func untracedTeam(b *testing.B, n int) *worker.Team {
	testenv.Tracing(b, tracing.Off)
	b.ReportAllocs()
	return testenv.Must(worker.StartTeam(lifecycle.NewTestScope(b), n, worker.Env("TENURE_TRACE=0")))
}

func BenchmarkCall(b *testing.B) {
	w, ctx := untracedTeam(b, 1).Worker(0), b.Context()
	for b.Loop() {
		testenv.Must(add.Call(ctx, w, 1))
	}
}

func BenchmarkSend(b *testing.B) {
	w, ctx := untracedTeam(b, 1).Worker(0), b.Context()
	for b.Loop() {
		testenv.Check(add.Send(ctx, w, 1))
	}
}

func BenchmarkBarrier(b *testing.B) {
	team := untracedTeam(b, 2)
	b.ResetTimer()
	testenv.Must(meet.Call(b.Context(), team, b.N))
	b.StopTimer()
}

func BenchmarkRestart(b *testing.B) {
	w := untracedTeam(b, 1).Worker(0)
	for b.Loop() {
		testenv.Check(w.Restart())
	}
}
