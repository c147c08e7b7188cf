package kernel

import (
	"os"
	"path"
	"strings"
	"sync"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/sys"
)

// What the Go runtime and libc take on first use and keep for life is no leak.

// warmUp makes the runtime open its epoll and eventfd descriptors, so that they
// are in every baseline.
var warmUp = sync.OnceFunc(func() {
	if r, w, err := os.Pipe(); err == nil {
		_, _ = r.Close(), w.Close() // never used
	}
})

// splicePipeSize is what package net sets on the pipes that it pools.
const splicePipeSize = 1 << 20

func (v *View) runtimeHolds(d procfs.Descriptor) bool {
	switch {
	case strings.HasPrefix(d.Target, "pipe:"):
		return d.PipeSize() == splicePipeSize && v.countOpen(d.File) == 2
	case strings.HasPrefix(d.Target, "/sys/fs/cgroup/"):
		// The runtime rereads the CPU limit to adjust GOMAXPROCS.
		return strings.HasPrefix(path.Base(d.Target), "cpu.")
	}
	return false
}

func (v *View) countOpen(file sys.FileID) (n int) {
	for _, d := range v.Descriptors {
		if d.File == file {
			n++
		}
	}
	return n
}

// libraries returns the files that are loaded as code.
func (v *View) libraries() map[sys.FileID]bool {
	files := map[sys.FileID]bool{}
	for _, m := range v.Mappings {
		if m.Executable && !m.Shared {
			files[m.File] = true
		}
	}
	return files
}

// systemCache reports whether libc maps the file for locales or name lookups.
func systemCache(file string) bool {
	for _, part := range []string{"/lib/locale/", "/share/locale/", "/gconv/gconv-modules.cache", "/nscd/", "/lib/sss/mc/"} {
		if strings.Contains(file, part) {
			return true
		}
	}
	return false
}
