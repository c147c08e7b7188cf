//go:build tenure_posix

package procfs

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// targetOf stands in for F_GETPATH. It leaves out the pidfds of package os, which a Mac has none of.
func targetOf(fd int, _ *unix.Stat_t) (string, bool) {
	target, err := os.Readlink("/dev/fd/" + strconv.Itoa(fd))
	return target, err == nil && target != "anon_inode:[pidfd]" && !strings.HasPrefix(target, "pidfd:[")
}

func isSystemSocket(int) bool { return false }
