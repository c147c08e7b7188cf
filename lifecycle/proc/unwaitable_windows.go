package proc

import "os"

// unwaitable returns a process whose Wait fails at once. Here that panics for one with no
// handle, and Release leaves Pid alone.
func unwaitable(p *os.Process) *os.Process {
	_ = p.Release() // It fails if Wait has done so.
	return p
}
