//go:build !darwin && !(linux && tenure_posix)

package leakcheck

// openSignalPipe has nothing to do where the runtime waits for signals without one.
func openSignalPipe() {}
