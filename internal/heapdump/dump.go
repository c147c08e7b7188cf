// Package heapdump reads this program's own Go memory, as debug.WriteHeapDump gives it:
// which words it holds, and who allocated each object that was profiled.
//
// The loops that see every word are exempt from the race detector, which would slow them tenfold.
package heapdump

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"unsafe"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/units"
)

// A Dump lies off the Go heap, so it takes no part in the next one.
type Dump struct{ data []byte }

const (
	header   = "go1.7 heap dump\n"
	wordSize = unsafe.Sizeof(uintptr(0))
)

// FileName begins the name of the file that a dump is in: a memfd on Linux, and a temporary
// file elsewhere, which only its owner can read and which goes when it is closed.
const FileName = "tenure-heap-dump"

var errTooLarge = errors.New("it does not fit in the address space")

// Take stops the world while it copies the heap, garbage included. The caller must close the result.
func Take() (*Dump, error) { return take(writeAlone) }

// TakeLive is Take just after a collection. Even the garbage of the last few calls matters:
// Go does not clear the slack after a string, which so holds whatever was there before.
func TakeLive() (*Dump, error) {
	return take(func(fd uintptr) {
		runtime.GC()
		writeAlone(fd)
	})
}

func take(write func(fd uintptr)) (*Dump, error) {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	need := 2 * int64(sample[0].Value.Uint64())
	if available, bound := procfs.AvailableMemory(); need > available {
		return nil, fmt.Errorf("a copy of the Go heap may take %s, and %s leaves %s", units.Bytes(need), bound, units.Bytes(available))
	}
	lengthenTail()
	data, err := written(write)
	if err != nil {
		return nil, fmt.Errorf("copying the Go heap: %w", err)
	}
	d := &Dump{data}
	if !bytes.HasPrefix(data, []byte(header)) || !d.walk(visitor{}) {
		d.Close()
		return nil, fmt.Errorf("the heap dump of %s is cut short, or in a form that this version of Tenure does not know", runtime.Version())
	}
	return d, nil
}

// Close frees the dump.
func (d *Dump) Close() {
	release(d.data)
	d.data = nil
}

// Word returns the word that b begins with.
//
//go:norace
func Word(b []byte) uintptr {
	if wordSize == 4 {
		return uintptr(binary.NativeEndian.Uint32(b))
	}
	return uintptr(binary.NativeEndian.Uint64(b))
}

// Load returns the word at an address of this process, if that is mapped.
//
//go:norace
//go:nocheckptr
func Load(address uintptr) (word uintptr, ok bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()
	return **(**uintptr)(unsafe.Pointer(&address)), true
}

// Samples calls forStack once for each stack of the heap profile. What that returns,
// unless it is nil, is called with each object from that stack that has not been freed.
func (d *Dump) Samples(forStack func(pcs []uintptr) func(object []byte)) {
	byBucket, byAddress := map[uintptr]func([]byte){}, map[uintptr]func([]byte){}
	shapes := map[uintptr][2]uintptr{}
	d.walk(visitor{
		bucket: func(bucket, size, depth uintptr) { shapes[bucket] = [2]uintptr{size, depth} },
		sample: func(address, bucket uintptr) {
			visit, known := byBucket[bucket]
			if !known {
				visit = forStack(stackOf(bucket, shapes[bucket][0], shapes[bucket][1]))
				byBucket[bucket] = visit
			}
			if visit != nil {
				byAddress[address] = visit
			}
		},
	})
	d.walk(visitor{object: func(b block) {
		if visit := byAddress[b.address]; visit != nil {
			visit(b.data)
		}
	}})
}

// stackOf reads the addresses of a bucket from the runtime, where they stay for good. The
// dump has only names, and gives an inlined call that of its caller.
func stackOf(bucket, size, depth uintptr) (pcs []uintptr) {
	const headerWords = 6 // They end with the size and the depth.
	word := func(i uintptr) uintptr { w, _ := Load(bucket + i*wordSize); return w }
	if word(headerWords-2) != size || word(headerWords-1) != depth {
		return nil
	}
	for i := range depth {
		pcs = append(pcs, word(headerWords+i))
	}
	return pcs
}
