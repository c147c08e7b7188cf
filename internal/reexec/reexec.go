// Package reexec knows how to start this program again, as supervisors and workers
// are started.
package reexec

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
)

// Path names this program's file, even if that has been replaced or removed.
const Path = "/proc/self/exe"

// Check returns nil if running Path would start this Go program, and otherwise why
// it would not.
func Check() error {
	if _, err := os.Stat(Path); err != nil && runtime.GOOS == "linux" {
		return fmt.Errorf("this program cannot find itself; mount /proc: %w", err)
	}
	info, _ := debug.ReadBuildInfo()
	if isLibrary(info) {
		return ErrLibrary
	}
	return nil
}

// ErrLibrary says that Path is some other program, which has loaded this Go code.
var ErrLibrary = fmt.Errorf("%w: this Go code is a library inside another program (c-shared, c-archive or plugin), so it cannot be started again",
	errors.ErrUnsupported)

func isLibrary(info *debug.BuildInfo) bool {
	return info != nil && slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "-buildmode" && s.Value != "exe" && s.Value != "pie"
	})
}
