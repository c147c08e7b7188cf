//go:build linux || darwin || windows

package arena_test

import (
	"testing"

	"github.com/tenure/tenure/arena"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func BenchmarkSlice(b *testing.B) {
	a := testenv.Must(arena.New(lifecycle.NewTestScope(b)))
	for i := 1; b.Loop(); i++ {
		if _, err := arena.Slice[byte](a, 64); err != nil {
			b.Fatal(err)
		}
		if i%1000 == 0 {
			testenv.Check(a.Reset())
		}
	}
}
