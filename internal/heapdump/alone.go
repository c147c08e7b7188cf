package heapdump

import (
	"bytes"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/tenure/tenure/internal/goroutine"
)

var dumping sync.Mutex

// writeAlone is debug.WriteHeapDump, taken while no other goroutine can enter a system call.
//
// Since Go 1.26, a goroutine that enters one as the world stops gives up its processor before it
// ceases to count as running, and the dump aborts the program if it meets a running goroutine.
// Giving that processor up wakes the dump's thread, which on a busy machine takes the core at that
// very point. With one processor, which the caller has, nobody else can get there.
func writeAlone(fd uintptr) {
	dumping.Lock()
	defer dumping.Unlock()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	// That has stopped the world too, and so may have caught one.
	const patience = time.Second
	for began := goroutine.Now(); othersRun() && goroutine.Now()-began < patience; {
	}
	debug.WriteHeapDump(fd)
}

func othersRun() bool { return bytes.Count(goroutine.Traceback(true), []byte(" [running")) > 1 }
