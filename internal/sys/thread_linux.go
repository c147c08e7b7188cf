package sys

import "golang.org/x/sys/unix"

// ThreadID returns the system's number for the caller's thread.
func ThreadID() int { return unix.Gettid() }
