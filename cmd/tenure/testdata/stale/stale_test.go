package stale

import (
	"syscall"
	"testing"

	"github.com/tenure/tenure/lifecycle"
	_ "github.com/tenure/tenure/lifecycle/ctrace"
	_ "github.com/tenure/tenure/lifecycle/proc"
	"github.com/tenure/tenure/shm"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func dropFrame(a *shm.Array[byte]) { a.Close() }

// reuse returns the slice of a closed array, and the array that now has its pages.
func reuse(t *testing.T) ([]byte, *shm.Array[byte]) {
	run := lifecycle.NewScope("run")
	t.Cleanup(func() { run.Close() })
	store := must(shm.NewStore(run, 1))
	first := must(shm.NewArray[byte](run, shm.Shape{1}, shm.In(store), shm.Name("first-frame")))
	kept := first.Data()
	dropFrame(first)
	return kept, must(shm.NewArray[byte](run, shm.Shape{1}, shm.In(store)))
}

func TestOnAnotherGoroutine(t *testing.T) {
	kept, _ := reuse(t)
	read := make(chan byte)
	go func() { read <- kept[0] + 1 }()
	t.Log(<-read)
}

func TestInC(t *testing.T) {
	kept, _ := reuse(t)
	t.Log(readInC(kept))
}

func TestInsideUse(t *testing.T) {
	kept, next := reuse(t)
	next.Use(func(b []byte) error { b[0] = kept[0]; return nil })
}

func TestUnrelatedFault(t *testing.T) {
	reuse(t)
	t.Log(must(syscall.Mmap(-1, 0, 1, syscall.PROT_NONE, syscall.MAP_ANON|syscall.MAP_PRIVATE))[0])
}

func TestClean(t *testing.T) { reuse(t) }
