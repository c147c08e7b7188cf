package sys

import "golang.org/x/sys/windows"

// ThreadID returns the system's number for the caller's thread.
func ThreadID() int { return int(windows.GetCurrentThreadId()) }
