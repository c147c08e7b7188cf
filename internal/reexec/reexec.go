// Package reexec knows how to start this program again, as supervisors and workers
// are started.
package reexec

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
)

// Program returns a path that starts this Go program, or why there is none.
func Program() (string, error) {
	path, err := executable()
	if err != nil {
		return "", err
	}
	if isLibraryBuild() {
		return "", ErrLibrary
	}
	return path, nil
}

var isLibraryBuild = sync.OnceValue(func() bool {
	info, _ := debug.ReadBuildInfo()
	return isLibrary(info)
})

// ErrLibrary says that the executable is some other program, which has loaded this Go code.
var ErrLibrary = fmt.Errorf("%w: this Go code is a library inside another program (c-shared, c-archive or plugin), so it cannot be started again",
	errors.ErrUnsupported)

func isLibrary(info *debug.BuildInfo) bool {
	return info != nil && slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "-buildmode" && s.Value != "exe" && s.Value != "pie"
	})
}
