//go:build !linux || tenure_posix

package sys

import (
	"runtime/debug"
	"slices"
)

// initThread is the process's first, unless Go is a library in another language's program.
var initThread = ThreadID()

// MayBeMainThread reports false if the caller is known not to be on the process's first thread.
func MayBeMainThread() bool { return ThreadID() == initThread || isLibrary() }

func isLibrary() bool {
	info, ok := debug.ReadBuildInfo()
	return !ok || slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "-buildmode" && s.Value != "exe" && s.Value != "pie"
	})
}
