package sys

import (
	"runtime/debug"
	"slices"
	"sync"
)

// IsLibrary reports whether this Go code was built for another program to load, as c-shared,
// c-archive or plugin. That is not known of a binary with no build information.
var IsLibrary = sync.OnceValues(func() (library, known bool) {
	info, known := debug.ReadBuildInfo()
	return known && buildsLibrary(info.Settings), known
})

func buildsLibrary(settings []debug.BuildSetting) bool {
	return slices.ContainsFunc(settings, func(s debug.BuildSetting) bool {
		return s.Key == "-buildmode" && s.Value != "exe" && s.Value != "pie"
	})
}
