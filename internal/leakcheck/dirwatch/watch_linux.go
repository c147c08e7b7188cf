//go:build !tenure_posix

package dirwatch

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/sys"
)

// A Watch follows one directory from Begin to End.
type Watch struct {
	dir   string
	began time.Duration

	notifier *notifier // is nil if the directory has to be listed
	since    uint64    // is the notifier's serial at the start

	before *listing
	doubt  error // is why there is no notifier
}

// Begin takes the baseline of a directory.
func Begin(dir string) (*Watch, error) {
	var st unix.Stat_t
	if err := unix.Stat(dir, &st); err != nil {
		return nil, &fs.PathError{Op: "stat", Path: dir, Err: err}
	}
	w := &Watch{dir: dir, began: wallClock()}
	var err error
	w.notifier, w.since, err = subscribe(dir, sys.IDOf(&st))
	if err == nil {
		return w, nil
	}
	w.doubt = fmt.Errorf("the kernel would not say who made it (%s)", err.Error())
	w.before, err = list(dir)
	return w, err
}

// End must be called once.
func (w *Watch) End() {
	if w.notifier != nil {
		w.notifier.unsubscribe()
	}
}

// New returns the names that have been added and are still there, in order, without those
// that are known to be another program's. It may return some along with an error.
func (w *Watch) New() (files []File, err error) {
	if w.notifier != nil {
		files, err = w.notified()
	} else {
		files, err = w.listed()
	}
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return files, err
}

func (w *Watch) notified() (files []File, _ error) {
	err := w.notifier.eachSince(w.since, func(name string, doubt error) bool {
		f, _, exists := describe(filepath.Join(w.dir, name))
		if exists && !w.predates(f.Path) {
			f.Doubt = doubt
			files = append(files, f)
		}
		return exists
	})
	return files, err
}

func (w *Watch) listed() (files []File, _ error) {
	now, err := list(w.dir)
	if err != nil || now == w.before {
		return nil, err
	}
	for name := range now.names {
		if w.before.names[name] {
			continue
		}
		f, user, exists := describe(filepath.Join(w.dir, name))
		if exists && user == os.Geteuid() && !w.predates(f.Path) {
			f.Doubt = w.doubt
			files = append(files, f)
		}
	}
	return files, nil
}

// predates reports whether a file is known to be older than the Watch, and so has only been renamed.
func (w *Watch) predates(path string) bool {
	var st unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &st)
	born := time.Duration(st.Btime.Sec)*time.Second + time.Duration(st.Btime.Nsec)
	return err == nil && st.Mask&unix.STATX_BTIME != 0 && born > 0 && isWellBefore(born, w.began)
}

// InodesAreUnique reports whether a new file never takes the number of a removed one.
func (w *Watch) InodesAreUnique() bool {
	var st unix.Statfs_t
	return unix.Statfs(w.dir, &st) == nil && st.Type == unix.TMPFS_MAGIC
}

// Contents returns the files below a directory. It gives up after a thousand entries.
func Contents(dir string) (files []File) {
	room := 1000
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { // What cannot be read is left out.
		f, _, exists := describe(path)
		if exists && !f.IsDir {
			files = append(files, f)
		}
		room--
		if room == 0 {
			return fs.SkipAll
		}
		return nil
	})
	return files
}

func describe(path string) (f File, user int, exists bool) {
	var st unix.Stat_t
	err := unix.Lstat(path, &st)
	return File{Path: path, ID: sys.IDOf(&st), Size: st.Size, IsDir: st.Mode&unix.S_IFMT == unix.S_IFDIR}, int(st.Uid), err == nil
}
