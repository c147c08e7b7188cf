//go:build linux || darwin

package leakcheck_test

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/leakcheck"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

// childCost divides the rounds of a test that starts a child in each.
const childCost = 1

func cat() *exec.Cmd { return exec.Command("cat") }

func TestReusedDescriptorNumberIsStillALeak(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	f, other := testenv.Must(os.Open(tempFile(t, "old"))), testenv.Must(os.Open(tempFile(t, "new")))
	defer f.Close()
	defer other.Close()
	assert.Empty(t, verdict(func() { testenv.Check(os.Rename(f.Name(), f.Name()+".renamed")) }))
	assert.Contains(t, verdict(func() { testenv.Check(unix.Dup2(int(other.Fd()), int(f.Fd()))) }), other.Name())
}

// useUpDescriptors lowers the limit for good, and opens files until it is met.
func useUpDescriptors(t *testing.T) (files []*os.File) {
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 40, Max: 40}))
	for f, err := os.Open(os.DevNull); err == nil; f, err = os.Open(os.DevNull) {
		files = append(files, f)
	}
	return files
}

func TestCheckWorksWithNoDescriptorToSpare(t *testing.T) {
	if !testenv.Alone(t, nil) {
		return
	}
	var files []*os.File
	text := verdict(func() { files = useUpDescriptors(t) })
	for _, f := range files {
		require.NoError(t, f.Close())
	}
	assert.Contains(t, text, fmt.Sprint(len(files), " descriptors that no scope owns"))
	assert.Equal(t, leakcheck.OnLinux, strings.Contains(text, "mappings were not checked"), text)
}

func TestChildIsALeakUntilItIsWaitedFor(t *testing.T) {
	sleep := func(seconds string) *exec.Cmd {
		cmd := exec.Command("sleep", seconds)
		testenv.Check(cmd.Start())
		return cmd
	}
	findsEach(t, map[string]leakCase{
		"running": {func() func() error {
			cmd := sleep("1000")
			return func() error { _ = cmd.Process.Kill(); _ = cmd.Wait(); return nil }
		}, "1 child process that no scope owns\n    sleep"},
		"zombie": {func() func() error {
			cmd := sleep("0")
			for !testenv.Must(procfs.Stat(cmd.Process.Pid)).Dead() {
				runtime.Gosched()
			}
			return cmd.Wait
		}, "nobody called Wait"},
	})
}
