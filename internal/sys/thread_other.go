//go:build !linux && !darwin && !windows

package sys

// ThreadID cannot tell threads apart here.
func ThreadID() int { return 0 }
