//go:build !(amd64 || arm64) || !gc || purego

package goroutine

import "runtime"

// Current returns the calling goroutine's ID, read from a traceback. It is odd,
// so that it is no pointer's address.
func Current() ID {
	var head [32]byte
	return ID(numberAfter(head[:runtime.Stack(head[:], false)], "goroutine "))<<1 | 1
}
