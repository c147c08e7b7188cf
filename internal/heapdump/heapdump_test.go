package heapdump_test

import (
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/internal/heapdump"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

// These fail if a new Go changes its dump, or the records that are read beside it.

var kept, dropped *[4]uintptr

func TestWordsAreThoseOfLiveObjectsOnly(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	const first, second = 0x7e571234, 0x7e575678
	kept, dropped = &[4]uintptr{1: first}, &[4]uintptr{1: second}
	dropped = nil
	for range 2 { // The second time, the runtime's buffer has held a dump.
		dump := testenv.Must(heapdump.TakeLive())
		var sawFirst, sawSecond bool
		dump.Words(func(word uintptr, _ bool) {
			sawFirst, sawSecond = sawFirst || word == first, sawSecond || word == second
		})
		assert.GreaterOrEqual(t, heapdump.Processors(dump), runtime.GOMAXPROCS(0))
		dump.Close()
		assert.Equal(t, []bool{true, false}, []bool{sawFirst, sawSecond})
	}
}

// With the runtime's dump alone, this aborts.
func TestDumpBesideGoroutinesThatMakeSystemCalls(t *testing.T) {
	testenv.Native(t)
	lifecycle.AssertNoLeaks(t)
	processors := 2 * runtime.NumCPU() // More threads than cores make any machine a busy one.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(processors))
	null := testenv.Must(os.OpenFile(os.DevNull, os.O_WRONLY, 0)) // The quicker the dump, the likelier the fault.
	defer null.Close()
	seekable := testenv.Must(syscall.Open(os.DevNull, syscall.O_RDONLY, 0))
	defer syscall.Close(seekable) //nolint:errcheck // It was never read.
	var stop atomic.Bool
	var callers sync.WaitGroup
	for range processors {
		callers.Go(func() {
			for !stop.Load() {
				_, _ = syscall.Seek(seekable, 0, io.SeekCurrent)
			}
		})
	}
	dumps := 30
	if testenv.Wine {
		dumps = 3 // Each page of one takes a round trip to its server.
	}
	for range dumps {
		heapdump.WriteAlone(null.Fd())
		runtime.Gosched()
	}
	stop.Store(true)
	callers.Wait()
	assert.Equal(t, processors, runtime.GOMAXPROCS(0))
}

func TestSamplesJoinObjectsToTheirStacks(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	restore := heapdump.ProfileEveryAllocation()
	kept = &[4]uintptr{42}
	restore()
	dump := testenv.Must(heapdump.Take())
	defer dump.Close()
	var firstWords []uintptr
	dump.Samples(func(pcs []uintptr) func([]byte) {
		if !slices.ContainsFunc(origin.Expand(pcs), func(f origin.Frame) bool { return strings.HasSuffix(f.Function, t.Name()) }) {
			return nil
		}
		return func(object []byte) { firstWords = append(firstWords, heapdump.Word(object)) }
	})
	assert.Contains(t, firstWords, uintptr(42))
}

func TestProfileEndsWithItsBudget(t *testing.T) {
	end := heapdump.ProfileSomeAllocations(1000)
	defer end()
	assert.Equal(t, 1, heapdump.Profilers())
	testenv.Until(t, "the budget is spent", func() bool {
		for range 1000 {
			kept = new([4]uintptr)
		}
		return heapdump.Profilers() == 0
	})
	assert.NotEqual(t, 1, runtime.MemProfileRate)
}
