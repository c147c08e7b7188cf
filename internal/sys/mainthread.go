//go:build !linux || tenure_posix

package sys

// initThread is the process's first, unless Go is a library in another language's program.
var initThread = ThreadID()

// MayBeMainThread reports false if the caller is known not to be on the process's first thread.
func MayBeMainThread() bool {
	library, known := IsLibrary()
	return ThreadID() == initThread || library || !known
}
