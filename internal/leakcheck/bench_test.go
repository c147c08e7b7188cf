package leakcheck_test

import (
	"testing"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func BenchmarkCleanCheck(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		t := new(testenv.FakeT)
		lifecycle.AssertNoLeaks(t)
		if failure := t.End(); failure != "" {
			b.Fatal(failure)
		}
	}
}

func BenchmarkGrowthCheckOfAnEmptyStep(b *testing.B) {
	for b.Loop() {
		testenv.Must(lifecycle.CheckGrowth(func() {}))
	}
}
