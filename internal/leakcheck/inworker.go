package leakcheck

import (
	"context"
	"encoding/json"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/tracing"
)

// The owner sends a request for each sample of the schedule, and the worker replies to it.
// Both are the same binary, so nothing here is a format.
type (
	sampleRequest struct {
		Config Config
		Stacks bool // says that the owner's tracing is on
		// Watch, if it is not zero, asks for a whole watch of that length, with a single reply.
		Watch time.Duration
	}
	sampleReply struct {
		Counted    int64      // is the memory in the heaps that the worker's check sees
		Conclusion conclusion // comes with the last sample
	}
)

// A Borrowing says what a worker holds on its owner's behalf, and so is the owner's to report.
type Borrowing struct {
	Function string                  // is on the stack of all that is allocated for it
	Mappings func() map[uintptr]bool // returns the address of each of its mappings
}

// ServeGrowth runs a watch on this process, or a growth check whose steps the other end of
// conn sets off. It closes conn, and returns when that is over or the other end has closed.
func ServeGrowth(conn io.ReadWriteCloser, borrowed Borrowing) {
	defer conn.Close() //nolint:errcheck // Nobody is left to tell.
	requests, replies := json.NewDecoder(conn), json.NewEncoder(conn)
	var request sampleRequest
	if requests.Decode(&request) != nil {
		return
	}
	request.Config.Functions = append(request.Config.Functions, borrowed.Function)
	if request.Watch != 0 {
		serveWatch(conn, request, borrowed)
		return
	}
	restore := func() {}
	if request.Stacks {
		restore = tracing.Force()
	}
	g := startGrowth(request.Config, nil)
	g.borrowed = borrowed.Mappings
	stop := sync.OnceFunc(func() { g.end(); restore() })
	defer stop()
	var overhead int64 // This is what the check itself has cost, which is much under the race detector.
	for n := 0; ; n++ {
		before := uncountedMemory()
		g.sample(n)
		overhead += max(uncountedMemory()-before, 0)
		reply := sampleReply{Counted: countedMemory() + overhead}
		if n == g.last() {
			before = privateMemory()
			reply.Conclusion = g.conclude()
			stop() // The worker is back to full speed by the time that the owner's check returns.
			reply.Counted += privateMemory() - before
		}
		if replies.Encode(reply) != nil || n == g.last() || requests.Decode(new(sampleRequest)) != nil {
			return
		}
	}
}

// serveWatch ends early if the owner hangs up.
func serveWatch(conn io.ReadWriter, request sampleRequest, borrowed Borrowing) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, conn) // It ends when either side closes.
	}()
	if found, err := startWatch(request.Config, borrowed.Mappings).run(ctx, request.Watch); err == nil {
		_ = json.NewEncoder(conn).Encode(sampleReply{Conclusion: found}) // The owner may have gone.
	}
}

// withoutBorrowed takes out the mappings that a worker holds for its owner. Outside a
// worker, borrowed is nil.
func withoutBorrowed(items []item, borrowed func() map[uintptr]bool) []item {
	if borrowed == nil {
		return items
	}
	starts := borrowed()
	return slices.DeleteFunc(items, func(it item) bool {
		id, isMapping := it.id.(mappingID)
		return isMapping && starts[id.start]
	})
}

// privateMemory returns what the owner measures of this process.
func privateMemory() int64 {
	m, _ := procfs.MemoryOf(procfs.Self) // Without /proc the owner does not measure it either.
	return m.Private
}

// uncountedMemory returns the part of that which countedMemory leaves.
func uncountedMemory() int64 { return privateMemory() - countedMemory() }

// countedMemory estimates how much of this process's memory is in Go's hands, or in blocks
// that ctrace has recorded.
func countedMemory() int64 {
	const perBlock = 96 // This allows for the allocator's header and ctrace's record.
	bytes := goMemory()
	live, _ := chook.Current.Heap()
	for _, site := range live {
		bytes += site.Bytes + perBlock*site.Blocks
	}
	return bytes
}
