//go:build !windows

package proc

import "os"

// unwaitable returns a process whose Wait fails at once. The real one's could reap a later
// child with the same id.
func unwaitable(*os.Process) *os.Process {
	stub := new(os.Process)
	_ = stub.Release() // It holds nothing.
	return stub
}
