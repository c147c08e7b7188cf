//go:build darwin || (linux && tenure_posix)

package heapdump

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// createFile returns a file that has no name.
func createFile() (fd int, _ error) {
	path := filepath.Join(os.TempDir(), fmt.Sprintf("%s-%x", FileName, rand.Uint64()))
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return -1, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	_ = unix.Unlink(path) // Whoever could make it can remove it.
	return fd, nil
}
