//go:build linux || darwin || windows

package mmap_test

import (
	"os"
	"testing"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/mmap"
)

func BenchmarkOpenAndClose(b *testing.B) {
	s, path := lifecycle.NewTestScope(b), testenv.Must(os.Executable())
	for b.Loop() {
		testenv.Check(testenv.Must(mmap.Open(s, path)).Close())
	}
}

func BenchmarkReadAt(b *testing.B) {
	m, buffer := testenv.Must(mmap.Anonymous(lifecycle.NewTestScope(b), 4096)), make([]byte, 64)
	for b.Loop() {
		testenv.Must(m.ReadAt(buffer, 0))
	}
}
