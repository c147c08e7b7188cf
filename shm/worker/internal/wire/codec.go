package wire

import (
	"fmt"
	"reflect"
	"time"
	"unsafe"

	"github.com/tenure/tenure/internal/layout"
	"github.com/tenure/tenure/internal/segment"
)

// A Codec encodes and decodes one type.
type Codec struct {
	encode func(*Encoder, unsafe.Pointer)
	decode func(*Decoder, unsafe.Pointer)
}

// For returns the Codec for t, or an error that names the part of t which cannot
// travel. Shared arrays can only if arrays is set.
func For(t reflect.Type, arrays bool) (*Codec, error) {
	b := builder{codecs: map[reflect.Type]*Codec{}, arrays: arrays}
	c := b.codec(t, t.String())
	return c, b.err
}

type builder struct {
	codecs map[reflect.Type]*Codec // are filled in later, for a type that contains itself
	arrays bool
	err    error
}

func isFlat(t reflect.Type) bool { return layout.PointerFree(t) == nil }

// least is a lower bound on the encoded size of a t.
func least(t reflect.Type) int {
	if isFlat(t) {
		return int(t.Size())
	}
	return 1
}

func isArray(t reflect.Type) bool {
	if t.Kind() != reflect.Pointer || segment.Inspect == nil {
		return false
	}
	_, _, ok := segment.Inspect(reflect.Zero(t).Interface())
	return ok
}

func (b *builder) codec(t reflect.Type, path string) *Codec {
	if c := b.codecs[t]; c != nil {
		return c
	}
	c := new(Codec)
	b.codecs[t] = c
	switch kind := t.Kind(); {
	case b.err != nil:
	case isFlat(t):
		*c = flat(int(t.Size()))
	case t.ConvertibleTo(reflect.TypeFor[time.Time]()):
		*c = timeCodec
	case t.PkgPath() == "unique":
		b.err = fmt.Errorf("%s is %v, whose identity a copy would lose; send the value's text instead", path, t)
	case isArray(t) && b.arrays:
		*c = sharedArray(t)
	case isArray(t):
		b.err = fmt.Errorf("%s is a shared array, which only the caller can own; pass one in, and have the function fill it", path)
	case kind == reflect.String:
		*c = stringCodec
	case kind == reflect.Slice:
		*c = b.slice(t, path)
	case kind == reflect.Array:
		elem := b.codec(t.Elem(), path+"[]")
		*c = sequence(t.Len(), func(i int) (*Codec, uintptr) { return elem, uintptr(i) * t.Elem().Size() })
	case kind == reflect.Struct:
		codecs, offsets := make([]*Codec, t.NumField()), make([]uintptr, t.NumField())
		for i := range codecs {
			f := t.Field(i)
			codecs[i], offsets[i] = b.codec(f.Type, path+"."+f.Name), f.Offset
		}
		*c = sequence(len(codecs), func(i int) (*Codec, uintptr) { return codecs[i], offsets[i] })
	case kind == reflect.Pointer:
		*c = pointer(t, b.codec(t.Elem(), path))
	case kind == reflect.Map:
		*c = mapOf(t, b.codec(t.Key(), path+"[key]"), b.codec(t.Elem(), path+"[]"))
	default:
		b.err = fmt.Errorf("%s is %v, which means nothing in another process; use numbers, strings, slices, maps, structs, pointers and shared arrays", path, t)
	}
	return c
}

func flat(size int) Codec {
	return Codec{
		func(e *Encoder, p unsafe.Pointer) { e.bytes(raw(p, size)) },
		func(d *Decoder, p unsafe.Pointer) { copy(raw(p, size), d.bytes(size)) },
	}
}

var stringCodec = Codec{
	func(e *Encoder, p unsafe.Pointer) {
		if s := *(*string)(p); e.length(len(s), false) {
			e.bytes(unsafe.Slice(unsafe.StringData(s), len(s)))
		}
	},
	func(d *Decoder, p unsafe.Pointer) {
		if n, ok := d.length(1); ok {
			*(*string)(p) = string(d.bytes(n))
		}
	},
}

// A Time's monotonic reading and its location belong to one process.
var timeCodec = Codec{
	func(e *Encoder, p unsafe.Pointer) {
		b, err := (*time.Time)(p).MarshalBinary()
		if err != nil {
			e.fail(err)
		} else if e.length(len(b), false) {
			e.bytes(b)
		}
	},
	func(d *Decoder, p unsafe.Pointer) {
		if n, ok := d.length(1); !ok || (*time.Time)(p).UnmarshalBinary(d.bytes(n)) != nil {
			d.fail(errGarbled)
		}
	},
}

func sequence(n int, part func(i int) (*Codec, uintptr)) Codec {
	return Codec{
		func(e *Encoder, p unsafe.Pointer) {
			for i := range n {
				c, offset := part(i)
				c.encode(e, unsafe.Add(p, offset))
			}
		},
		func(d *Decoder, p unsafe.Pointer) {
			for i := range n {
				c, offset := part(i)
				c.decode(d, unsafe.Add(p, offset))
			}
		},
	}
}

// The inner methods go one level down, and so count towards the depth.

func (e *Encoder) inner(c *Codec, p unsafe.Pointer) {
	if e.err == nil {
		e.depth++
		c.encode(e, p)
		e.depth--
	}
}

func (d *Decoder) inner(c *Codec, p unsafe.Pointer) {
	d.depth++
	c.decode(d, p)
	d.depth--
}

func (b *builder) slice(t reflect.Type, path string) Codec {
	elem, size, whole, smallest := b.codec(t.Elem(), path+"[]"), int(t.Elem().Size()), isFlat(t.Elem()), least(t.Elem())
	return Codec{
		func(e *Encoder, p unsafe.Pointer) {
			header := *(*[]struct{})(p) // All slices have one layout.
			data, n := unsafe.Pointer(unsafe.SliceData(header)), len(header)
			switch {
			case !e.length(n, header == nil):
			case whole:
				e.bytes(raw(data, n*size))
			default:
				for i := range n {
					e.inner(elem, unsafe.Add(data, i*size))
				}
			}
		},
		func(d *Decoder, p unsafe.Pointer) {
			n, ok := d.length(smallest)
			if !ok {
				return
			}
			v := reflect.MakeSlice(t, n, n)
			data := v.UnsafePointer()
			*(*[]struct{})(p) = unsafe.Slice((*struct{})(data), n)
			if whole {
				copy(raw(data, n*size), d.bytes(n*size))
				return
			}
			for i := range n {
				d.inner(elem, unsafe.Add(data, i*size))
			}
		},
	}
}

func pointer(t reflect.Type, elem *Codec) Codec {
	return Codec{
		func(e *Encoder, p unsafe.Pointer) {
			if target := *(*unsafe.Pointer)(p); e.length(0, target == nil) {
				e.inner(elem, target)
			}
		},
		func(d *Decoder, p unsafe.Pointer) {
			if _, ok := d.length(0); ok {
				target := reflect.New(t.Elem()).UnsafePointer()
				*(*unsafe.Pointer)(p) = target
				d.inner(elem, target)
			}
		},
	}
}

func mapOf(t reflect.Type, key, elem *Codec) Codec {
	smallest := least(t.Key()) + least(t.Elem())
	return Codec{
		func(e *Encoder, p unsafe.Pointer) {
			if m := at(t, p); e.length(m.Len(), m.IsNil()) {
				k, v := reflect.New(t.Key()), reflect.New(t.Elem())
				for iter := m.MapRange(); iter.Next(); {
					k.Elem().SetIterKey(iter)
					v.Elem().SetIterValue(iter)
					e.inner(key, k.UnsafePointer())
					e.inner(elem, v.UnsafePointer())
				}
			}
		},
		func(d *Decoder, p unsafe.Pointer) {
			n, ok := d.length(smallest)
			if !ok {
				return
			}
			m := reflect.MakeMap(t)
			for range n {
				k, v := reflect.New(t.Key()), reflect.New(t.Elem())
				d.inner(key, k.UnsafePointer())
				d.inner(elem, v.UnsafePointer())
				m.SetMapIndex(k.Elem(), v.Elem())
			}
			at(t, p).Set(m)
		},
	}
}

func sharedArray(t reflect.Type) Codec {
	return Codec{
		func(e *Encoder, p unsafe.Pointer) {
			block, shape, _ := segment.Inspect(at(t, p).Interface())
			if !e.length(len(shape), block == nil) {
				return
			}
			id, err := e.Lend(block)
			if err != nil {
				e.fail(err)
			}
			e.number(id)
			e.number(uint64(block.Offset))
			for _, n := range shape {
				e.number(uint64(n))
			}
		},
		func(d *Decoder, p unsafe.Pointer) {
			rank, ok := d.length(1)
			if !ok {
				return
			}
			id, offset, shape := d.number(), int(d.number()), make([]int, rank)
			for i := range shape {
				shape[i] = int(d.number())
			}
			array := reflect.New(t.Elem())
			at(t, p).Set(array)
			if d.err == nil {
				if err := d.Overlay(array.Interface(), id, offset, shape); err != nil {
					d.fail(err)
				}
			}
		},
	}
}
