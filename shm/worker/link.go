package worker

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"

	"github.com/tenure/tenure/internal/futex"
	"github.com/tenure/tenure/shm/worker/internal/cstdio"
	"github.com/tenure/tenure/shm/worker/internal/wire"
)

// An owner and its worker are the same binary, so nothing here is a format.

// The worker's descriptors, and the variable that gives its index.
const (
	linkFD   = 3
	socketFD = 4
	envVar   = cstdio.WorkerVar
)

// A link is the memory through which calls travel.
type link struct {
	requests, replies ring
	worker, owner     futex.Word // are what each side sleeps on

	running   counter // is the call that the worker is inside, or zero
	cancelled [maxQueue]atomic.Uint64
}

func linkAt(mem []byte) *link { return (*link)(unsafe.Pointer(&mem[0])) }

func (l *link) cancelFlag(seq uint64) *atomic.Uint64 { return &l.cancelled[seq%maxQueue] }

// A counter has a cache line to itself, because only one side writes it.
type counter struct {
	atomic.Uint64
	_ [56]byte
}

const ringSize = 32 << 10

// A ring is a pipe with one writer and one reader.
type ring struct {
	written, read counter
	data          [ringSize]byte
}

func (r *ring) used() uint64 { return r.written.Load() - r.read.Load() }

// put writes what fits of p, and returns the rest.
func (r *ring) put(p []byte) (rest []byte) {
	written := r.written.Load()
	n := min(len(p), ringSize-int(min(written-r.read.Load(), ringSize)))
	copy(r.data[:], p[copy(r.data[written%ringSize:], p[:n]):n])
	r.written.Store(written + uint64(n))
	return p[n:]
}

// A frame is a header and a body: a function's name and its argument, or a
// result, or an error.
type frame struct {
	seq  uint64
	kind byte
	body []byte
}

const (
	kindCall byte = iota
	kindQuit
	kindResult
	kindError
)

const (
	headerSize = 4 + 8 + 1
	maxFrame   = wire.MaxSize + 1<<20
)

func beginFrame(buf []byte) []byte { return append(buf[:0], make([]byte, headerSize)...) }

func endFrame(buf []byte, seq uint64, kind byte) []byte {
	binary.NativeEndian.PutUint32(buf, uint32(len(buf)))
	binary.NativeEndian.PutUint64(buf[4:], seq)
	buf[12] = kind
	return buf
}

// An inbox gathers frames, which may be larger than the ring.
type inbox struct {
	buf     []byte
	start   int
	garbled bool
}

// fill empties r into the inbox, and reports whether there was anything. It ends
// the life of the frames that next has returned.
func (in *inbox) fill(r *ring) bool {
	read, n := r.read.Load(), r.used()
	in.garbled = in.garbled || n > ringSize
	if n == 0 || in.garbled {
		return false
	}
	if in.start > 0 {
		in.buf, in.start = append(trim(in.buf), in.buf[in.start:]...), 0
	}
	first := r.data[read%ringSize:]
	first = first[:min(uint64(len(first)), n)]
	in.buf = append(append(in.buf, first...), r.data[:int(n)-len(first)]...)
	r.read.Store(read + n)
	return true
}

func (in *inbox) next() (f frame, ok bool) {
	rest := in.buf[in.start:]
	if len(rest) < headerSize {
		return frame{}, false
	}
	size := int(binary.NativeEndian.Uint32(rest))
	in.garbled = in.garbled || size < headerSize || size > maxFrame
	if in.garbled || size > len(rest) {
		return frame{}, false
	}
	in.start += size
	return frame{binary.NativeEndian.Uint64(rest[4:]), rest[12], rest[headerSize:size]}, true
}

// trim empties a buffer for reuse, unless one large message has blown it up.
func trim(buf []byte) []byte {
	if cap(buf) > 4*ringSize {
		return nil
	}
	return buf[:0]
}
