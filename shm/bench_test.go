//go:build linux || darwin || windows

package shm_test

import (
	"path/filepath"
	"testing"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
)

func BenchmarkFreshArray(b *testing.B) {
	s := lifecycle.NewTestScope(b)
	for b.Loop() {
		testenv.Check(testenv.Must(shm.NewArray[byte](s, shm.Shape{84, 84, 3})).Close())
	}
}

func BenchmarkLoad(b *testing.B) {
	const elements = 4 << 20
	s, path := lifecycle.NewTestScope(b), filepath.Join(b.TempDir(), "x.npy")
	testenv.Check(testenv.Must(shm.NewArray[float64](s, shm.Shape{elements})).Save(path))
	b.Run("as it is", func(b *testing.B) {
		b.SetBytes(8 * elements)
		for b.Loop() {
			testenv.Check(testenv.Must(shm.Load[float64](s, path)).Close())
		}
	})
	b.Run("converted", func(b *testing.B) {
		b.SetBytes(8 * elements)
		for b.Loop() {
			testenv.Check(testenv.Must(shm.Load[float32](s, path)).Close())
		}
	})
}
