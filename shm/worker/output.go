package worker

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/tenure/tenure/internal/units"
	"github.com/tenure/tenure/internal/wait"
)

const (
	// writerPatience is how long the user's Writer may block once a worker is gone.
	writerPatience = time.Second

	// maxUndelivered bounds what is kept for a Writer that has blocked. A dying worker
	// can leave only a pipe's worth, but its descendants may be slower to go.
	maxUndelivered = 2 << 20
)

// A sink is a Writer that workers share. A goroutine of its own makes the Writes, one
// at a time, so that one which never returns holds up nothing but more output.
type sink struct {
	w io.Writer

	mu      sync.Mutex // also guards every relay of the sink
	queue   []chunk
	writing bool   // says that the goroutine is running
	writes  uint64 // counts those that have returned
}

type chunk struct {
	from *relay
	data []byte
}

// deliver writes until the queue is empty.
func (k *sink) deliver() {
	k.mu.Lock()
	for len(k.queue) > 0 {
		next := k.queue[0]
		k.queue[0] = chunk{}
		k.queue = k.queue[1:]
		k.mu.Unlock()
		_, err := k.w.Write(next.data)
		k.mu.Lock()
		k.writes++
		next.from.written(len(next.data), err)
	}
	k.writing = false
	k.mu.Unlock()
}

// A relay is the way of one worker's output into a sink.
type relay struct {
	sink *sink

	changed     wait.Cond
	undelivered int   // counts the bytes that are queued or being written
	dropped     int   // counts those that never will be
	failure     error // is the first error of the Writer
	ending      bool  // says that the worker is dying, so that pass no longer blocks
}

// pass queues p. While the worker lives it also waits for the Write, so that a slow
// Writer slows the worker, as a pipe would.
func (r *relay) pass(p []byte) {
	k := r.sink
	if k.w == nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if r.undelivered > maxUndelivered {
		r.dropped += len(p)
		return
	}
	r.undelivered += len(p)
	k.queue = append(k.queue, chunk{r, slices.Clone(p)})
	if !k.writing {
		k.writing = true
		go k.deliver()
	}
	for r.undelivered > 0 && !r.ending {
		_ = r.changed.Wait(&k.mu, wait.Exits{}) // It cannot fail with no exits.
	}
}

// written records the result of a Write. The sink is locked.
func (r *relay) written(size int, err error) {
	r.undelivered -= size
	// A reader that has hung up, as head does, wants no more.
	hungUp := errors.Is(err, io.ErrClosedPipe) || errors.Is(err, syscall.EPIPE) || errors.Is(err, fs.ErrClosed)
	if err != nil && !hungUp {
		r.dropped += size
		r.failure = cmp.Or(r.failure, err)
	}
	r.changed.Broadcast()
}

// stopBlocking lets the rest of a dying worker's output be queued.
func (r *relay) stopBlocking() {
	r.sink.mu.Lock()
	defer r.sink.mu.Unlock()
	r.ending = true
	r.changed.Broadcast()
}

// drain waits until all is written, or the Writer has taken nothing from any worker
// for too long.
func (r *relay) drain() {
	k := r.sink
	k.mu.Lock()
	defer k.mu.Unlock()
	for r.undelivered > 0 {
		before := k.writes
		timedOut := r.changed.Wait(&k.mu, wait.Exits{Timeout: writerPatience}) != nil
		if timedOut && k.writes == before {
			return
		}
	}
}

// close drops what cannot be drained, and returns an error if anything was ever dropped.
func (r *relay) close() error {
	r.drain()
	k := r.sink
	k.mu.Lock()
	defer k.mu.Unlock()
	lost := r.dropped + r.undelivered
	if lost == 0 {
		return nil
	}
	k.queue = slices.DeleteFunc(k.queue, func(c chunk) bool { return c.from == r })
	cause := cmp.Or(r.failure, fmt.Errorf("a Write blocked for %v; keep reading until Close returns", writerPatience))
	return fmt.Errorf("%s of its output was dropped: %w", units.Bytes(int64(lost)), cause)
}
