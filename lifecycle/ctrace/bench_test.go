//go:build cgo && linux && (amd64 || arm64) && !asan && !msan && !tenure_posix

package ctrace_test

import (
	"fmt"
	"testing"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/test/plugin"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/ctrace"
)

// A tracked block is cleared, so its cost grows with its size.
func BenchmarkMallocAndFree(b *testing.B) {
	library := testenv.Must(plugin.Open(build(b, "heap.c", "-O2")))
	run := func(mode string) {
		for _, size := range []int{64, 4 << 10, 64 << 10, 1 << 20} {
			b.Run(fmt.Sprintf("%s/size=%d", mode, size), func(b *testing.B) {
				for b.Loop() {
					library.Call("malloc_and_free_1000", size)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(1000*b.N), "ns/op")
			})
		}
	}
	run("idle")
	ctrace.SetProfileRate(512 << 10)
	run("sampled")
	ctrace.SetProfileRate(0)
	chook.Current.Begin(chook.Heap)
	defer chook.Current.End(chook.Heap)
	run("tracked")
}

func BenchmarkSearchOfAMillionBlocks(b *testing.B) {
	library := testenv.Must(plugin.Open(build(b, "heap.c", "-O2")))
	for _, way := range []string{"keep_in_global", "lose_list"} {
		b.Run(way, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				check := lifecycle.StartCheck()
				library.Call(way, 1_000_000)
				b.StartTimer()
				check.Finish()
			}
		})
	}
}
