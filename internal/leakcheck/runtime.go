package leakcheck

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tenure/tenure/internal/heapdump"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/tracing"
)

// openRuntimeDescriptors makes the runtime open those that it keeps for life, such as its
// epoll instance or kqueue, so that they are in every baseline.
var openRuntimeDescriptors = sync.OnceFunc(func() {
	if r, w, err := os.Pipe(); err == nil {
		_, _ = r.Close(), w.Close() // They were never used.
	}
	openSignalPipe()
})

// runtimeHolds reports whether d is the standard library's or the checker's own. Its
// file has that many descriptors.
func runtimeHolds(d procfs.Descriptor, descriptors int) bool {
	if heldOnLinux(d, descriptors) || isHeapDump(d.Target) {
		return true
	}
	return slices.ContainsFunc([]string{"cpuprofile", "trace", "testlogfile"}, func(flag string) bool {
		file := tracing.TestFlag(flag) // Package testing may close it after the last check.
		return file != "" && filepath.Base(file) == filepath.Base(d.Target)
	})
}

// isHeapDump reports whether a file is one that another check is reading.
func isHeapDump(target string) bool {
	return strings.HasPrefix(strings.TrimPrefix(filepath.Base(target), "memfd:"), heapdump.FileName)
}
