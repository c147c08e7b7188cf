package testenv

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// Limit lowers a resource limit until the returned function is called. Use it
// only under Alone.
func Limit(resource int, value uint64) (restore func()) {
	var old unix.Rlimit
	Check(unix.Getrlimit(resource, &old))
	Check(unix.Setrlimit(resource, &unix.Rlimit{Cur: value, Max: old.Max}))
	return func() { Check(unix.Setrlimit(resource, &old)) }
}

// OwnMounts is for Alone: the test gets a mount namespace in which it is root.
func OwnMounts(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		}
	}
}

// Tmpfs mounts a file system of the given size, such as "1m", until the test
// ends. Use it only under Alone with OwnMounts.
func Tmpfs(t *testing.T, dir, size string) {
	t.Helper()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size="+size); err != nil {
		Missing(t, "the right to mount a tmpfs in a private namespace ("+err.Error()+")")
	}
	t.Cleanup(func() { Check(unix.Unmount(dir, unix.MNT_DETACH)) })
}
