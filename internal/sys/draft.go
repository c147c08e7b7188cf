//go:build linux || darwin || windows

package sys

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
)

// mostPerWrite keeps a write below the 2 GiB at which macOS refuses it.
const mostPerWrite = 1 << 30

// A Draft is a new file that nobody can open until it is published.
type Draft struct {
	FD   int // the caller's to close
	temp string
}

// folderOf does not clean the path, which would be wrong for a ".." after a symbolic link.
func folderOf(path string) string {
	dir, _ := filepath.Split(path)
	return dir + "."
}

func tempBeside(path string) string {
	return folderOf(path) + "tenure-" + strconv.FormatUint(rand.Uint64(), 36)
}

// Discard removes any temporary name. On Windows the file must not be mapped.
func (d *Draft) Discard() error {
	temp := d.temp
	d.temp = ""
	if temp == "" {
		return nil
	}
	return removed(temp, nil)
}

// newNamedDraft makes a Draft that has a temporary name, in the folder of path.
func newNamedDraft(path string, perm fs.FileMode) (d Draft, err error) {
	temp := tempBeside(path)
	if d.FD, err = Open(temp, os.O_RDWR|os.O_CREATE|os.O_EXCL, perm); err == nil {
		d.temp = temp
	}
	return d, err
}
