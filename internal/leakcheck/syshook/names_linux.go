//go:build amd64 || arm64

package syshook

import (
	"bytes"
	"cmp"
	"path"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/sys"
)

func dirID(dir string) (sys.FileID, bool) { return dirIDAt(unix.AT_FDCWD, dir) }

func dirIDAt(fd int, dir string) (sys.FileID, bool) {
	var st unix.Stat_t
	err := unix.Fstatat(fd, dir, &st, 0)
	return sys.IDOf(&st), err == nil
}

// placeOf reads a path from a system call, and reports whether its directory is watched.
func placeOf(fd int, text unsafe.Pointer) (_ place, watched bool) {
	return placeOfPath(fd, unix.BytePtrToString((*byte)(text)))
}

func placeOfPath(fd int, file string) (_ place, watched bool) {
	dir, name := path.Split(strings.TrimRight(file, "/"))
	id, _ := dirIDAt(fd, cmp.Or(dir, "."))
	return place{id, name}, watchedDirs.get(id)
}

func named(fd int, text unsafe.Pointer) {
	if at, watched := placeOf(fd, text); watched {
		names.put(at, sign())
	}
}

func openedPath(c call, fd int, flags uint64) {
	o := opening()
	opened(int(c.result), o)
	if flags&unix.O_CREAT == 0 {
		return
	}
	// Without O_EXCL the file may have been there already.
	if at, watched := placeOf(fd, c.p); watched && (flags&unix.O_EXCL != 0 || !names.get(at).Known()) {
		names.put(at, o.Signature)
	}
}

// bound records the name of a Unix socket, which need not end in a zero.
func bound(c call) {
	const familySize = 2
	if size := int(uint32(c.args[2])); size > familySize && *(*uint16)(c.p) == unix.AF_UNIX {
		file, _, _ := bytes.Cut(unsafe.Slice((*byte)(c.p), size)[familySize:], []byte{0})
		if at, watched := placeOfPath(unix.AT_FDCWD, string(file)); watched && at.name != "" {
			names.put(at, sign())
		}
	}
}

func unlinked(fd int, text unsafe.Pointer) {
	at, _ := placeOf(fd, text)
	names.take(at)
}

// renamed leaves a file to whoever first made it, if that is known.
func renamed(oldFD int, old unsafe.Pointer, newFD int, text unsafe.Pointer) {
	from, wasWatched := placeOf(oldFD, old)
	maker := names.take(from)
	to, watched := placeOf(newFD, text)
	switch {
	case !watched:
	case wasWatched:
		names.put(to, maker)
	default:
		names.put(to, sign())
	}
}
