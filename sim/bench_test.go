//go:build linux || darwin || windows

package sim_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
)

func BenchmarkStep(b *testing.B) {
	for _, c := range []struct{ envs, workers int }{{64, 0}, {1, 1}, {64, 2}} {
		b.Run(fmt.Sprintf("%d on %d workers", c.envs, c.workers), func(b *testing.B) {
			needWorkers(b, c.workers)
			testenv.Tracing(b, tracing.Off)
			s, ctx := lifecycle.NewScope("benchmark"), b.Context()
			defer s.Close()
			envs := testenv.Must(walker.Start(ctx, s, c.envs, settings{}, workers(c.workers)))
			testenv.Check(envs.Reset(ctx, 0))
			b.ReportAllocs()
			for b.Loop() {
				testenv.Check(envs.Step(ctx))
			}
		})
	}
}

func BenchmarkFailAndResetEachEnvironment(b *testing.B) {
	for _, n := range []int{1000, 10000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			testenv.Tracing(b, tracing.Off)
			s := lifecycle.NewScope("benchmark")
			defer s.Close()
			envs := testenv.Must(walker.Start(b.Context(), s, n, settings{}))
			for b.Loop() {
				for i := range n {
					testenv.Check(envs.ResetOne(b.Context(), i, 0))
					envs.Actions()[i] = fail
				}
				require.Error(b, envs.Step(b.Context()))
			}
		})
	}
}
