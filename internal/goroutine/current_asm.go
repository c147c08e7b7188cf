//go:build (amd64 || arm64) && gc && !purego

package goroutine

// Current returns the calling goroutine's ID: the address of the runtime's
// record of it, which is never dereferenced.
func Current() ID
