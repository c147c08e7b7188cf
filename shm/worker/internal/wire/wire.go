// Package wire copies Go values between two runs of the same binary. Types are
// laid out alike on both sides, so whatever is free of pointers is copied as it
// lies. Shared arrays travel by reference.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/internal/units"
)

const (
	// MaxSize bounds an encoded value.
	MaxSize  = 64 << 20
	maxDepth = 1000
)

// An Encoder appends values to Buf.
type Encoder struct {
	Buf []byte
	// Lend makes an array's memory available to the other side, and returns the
	// number by which that knows the segment.
	Lend func(*segment.Block) (uint64, error)

	depth int
	err   error
}

// A Decoder takes values from the front of Buf. They share no memory with it.
type Decoder struct {
	Buf []byte
	// Overlay makes array, a zero *shm.Array, a view of a lent segment.
	Overlay func(array any, id uint64, offset int, shape []int) error

	depth int
	err   error
}

var (
	errTooLarge = fmt.Errorf("it is larger than %s; put bulk data in a shm.Array, which travels by reference", units.Bytes(MaxSize))
	errTooDeep  = errors.New("it points to itself, or nests over 1,000 deep; use indices instead of pointers")
	errGarbled  = errors.New("the message is garbled; something has overwritten shared memory")
)

// Encode appends the value at p. On error Buf ends in part of it.
func (c *Codec) Encode(e *Encoder, p unsafe.Pointer) error {
	e.depth, e.err = 0, nil
	c.encode(e, p)
	return e.err
}

// Decode fills in the zero value at p.
func (c *Codec) Decode(d *Decoder, p unsafe.Pointer) error {
	d.depth, d.err = 0, nil
	c.decode(d, p)
	return d.err
}

func (e *Encoder) bytes(b []byte) {
	if len(b) > MaxSize-len(e.Buf) {
		e.fail(errTooLarge)
	} else if e.err == nil {
		e.Buf = append(e.Buf, b...)
	}
}

func (e *Encoder) number(n uint64) { e.Buf = binary.AppendUvarint(e.Buf, n) }

// length writes a length, or that the value is nil. It reports whether to go on.
func (e *Encoder) length(n int, isNil bool) bool {
	if isNil {
		n = -1
	}
	e.number(uint64(n + 1))
	if n > MaxSize || len(e.Buf) > MaxSize {
		e.fail(errTooLarge)
	} else if e.depth > maxDepth {
		e.fail(errTooDeep)
	}
	return !isNil && e.err == nil
}

func (e *Encoder) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

func (d *Decoder) bytes(n int) (b []byte) {
	if n > len(d.Buf) {
		d.fail(errGarbled)
		return nil
	}
	b, d.Buf = d.Buf[:n], d.Buf[n:]
	return b
}

func (d *Decoder) number() uint64 {
	n, size := binary.Uvarint(d.Buf)
	if size <= 0 {
		d.fail(errGarbled)
		return 0
	}
	d.Buf = d.Buf[size:]
	return n
}

// length reads what Encoder.length wrote, of elements that take at least least
// bytes each, so that a garbled length cannot ask for all of memory.
func (d *Decoder) length(least int) (n int, ok bool) {
	stored := d.number()
	if stored > MaxSize+1 || stored > 0 && int64(stored-1)*int64(least) > int64(len(d.Buf)) || d.depth > maxDepth {
		d.fail(errGarbled)
	}
	return int(stored) - 1, stored > 0 && d.err == nil
}

func (d *Decoder) fail(err error) {
	d.Buf = nil
	if d.err == nil {
		d.err = err
	}
}

func raw(p unsafe.Pointer, size int) []byte { return unsafe.Slice((*byte)(p), size) }

func at(t reflect.Type, p unsafe.Pointer) reflect.Value { return reflect.NewAt(t, p).Elem() }
