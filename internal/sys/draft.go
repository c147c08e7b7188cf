//go:build linux || darwin || windows

package sys

import (
	"math/rand/v2"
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
