//go:build cgo && linux && (amd64 || arm64) && !asan && !msan && !tenure_posix

package ctrace_test

import (
	"fmt"
	"os"
	"runtime"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/test/plugin"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

const onMainThread = "on-the-main-thread"

// Only during initialisation is a goroutine sure to be on the main thread.
func init() {
	if os.Args[len(os.Args)-1] == onMainThread {
		runtime.LockOSThread()
		loseAmongNumbers(os.Args[1])
		os.Exit(0)
	}
}

// loseAmongNumbers loses a block while C's memory holds a number for every page of the first 4 GiB.
func loseAmongNumbers(fixture string) {
	const page, pages = 4 << 10, 1 << 20
	memory := testenv.Must(unix.Mmap(-1, 0, 8*pages, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON))
	numbers := unsafe.Slice((*uint64)(unsafe.Pointer(&memory[0])), pages)
	for i := range numbers {
		numbers[i] = uint64(i) * page
	}
	library := testenv.Must(plugin.Open(fixture))
	fmt.Print(reportOf(func() { library.Call("lose_block", 5000) }))
}

func TestCountsAndTextDoNotHideWhatTheMainThreadLoses(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	out := testenv.Must(testenv.Command("", build(t, "heap.c"), onMainThread).Output())
	assert.Contains(t, string(out), "1 C heap block not freed")
}
