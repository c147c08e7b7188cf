package main

// #include <stdlib.h>
import "C"

import (
	"testing"
	"unsafe"
)

func callocBlocks(b *testing.B) {
	live := make([]unsafe.Pointer, 0, blocksPerReset)
	free := func() {
		for _, p := range live {
			C.free(p)
		}
		live = live[:0]
	}
	defer free()
	for b.Loop() {
		if live = append(live, C.calloc(1, C.size_t(blockSize))); len(live) == blocksPerReset {
			free()
		}
	}
}

func newCObject() (unsafe.Pointer, error) { return C.malloc(64), nil }

func freeCObject(p unsafe.Pointer) error {
	C.free(p)
	return nil
}
