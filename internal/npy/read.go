package npy

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/tenure/tenure/internal/layout"
)

// A Plan says how the data of a file becomes an array of a Go type.
type Plan struct {
	Shape []int // is the array's, which lacks the axes that Go arrays in its type take
	Bytes int64 // is the size of the data in the file

	header     Header
	count      int // is that of the file's elements
	conversion *conversion
}

// Plan returns an error that names the cause if a file of that size cannot give values of t.
func (h Header) Plan(t reflect.Type, fileSize int64) (*Plan, error) {
	if err := layout.PointerFree(t); err != nil {
		return nil, err
	}
	if where, found := h.Type.findObjects(); found {
		return nil, fmt.Errorf("it holds pickled Python objects%s, which are never read; save them again as numbers or as strings of a fixed width, with NumPy's astype", where)
	}
	inner, element := target(h.Type, t)
	c, err := newConversion(h.Type, element)
	if err != nil {
		return nil, err
	}
	outer := len(h.Shape) - len(inner)
	if outer < 0 || !slices.Equal(h.Shape[outer:], inner) {
		return nil, fmt.Errorf("its shape is %v, which does not end in the %v of %v; make the Go arrays agree with it", h.Shape, inner, t)
	}
	count, _, err := layout.Extent(h.Shape, element.Size())
	if err != nil {
		return nil, err
	}
	// The product could overflow.
	if have := fileSize - int64(h.Offset); h.Type.Size > 0 && int64(count) > have/int64(h.Type.Size) {
		return nil, fmt.Errorf("the file is cut short: shape %v needs %.0f bytes of data and it has %d; copy it again, or write it again with numpy.save",
			h.Shape, float64(count)*float64(h.Type.Size), have)
	}
	return &Plan{Shape: h.Shape[:outer], Bytes: int64(count) * int64(h.Type.Size), header: h, count: count, conversion: c}, nil
}

// Verbatim reports whether the data is already the bytes of the array.
func (p *Plan) Verbatim() bool { return p.conversion.verbatim && !p.transposed() }

// transposed reports whether the order of the elements is not row-major.
func (p *Plan) transposed() bool {
	return p.header.Fortran && p.count > 0 && slices.Max(append([]int{1}, p.header.Shape...)) != p.count
}

// Mappable returns why the data cannot be used where it lies, or nil.
func (p *Plan) Mappable() error {
	h, t := p.header, p.conversion.goType
	var why string
	switch {
	case h.Type.Kind == kindRecord && !p.conversion.verbatim:
		why = fmt.Sprintf("its records are not laid out as %v is", t)
	case h.Type.Swapped:
		why = "it is " + map[string]string{"<": "big", ">": "little"}[nativeOrder] + "-endian"
	case !p.conversion.verbatim:
		why = fmt.Sprintf("it holds %v, not %v", h.Type, t)
	case p.transposed():
		why = "it is column-major"
	case h.Offset%t.Align() != 0:
		why = fmt.Sprintf("its data starts at byte %d, which is not aligned for %v", h.Offset, t)
	default:
		return nil
	}
	return errors.New(why + ", so it cannot be mapped; use shm.Load, which converts a copy")
}

// Read fills the zeroed memory of the array from r, which is at the start of the data. It needs
// no more memory than a small buffer.
func (p *Plan) Read(dst []byte, r io.Reader) error {
	c := p.conversion
	if p.Bytes == 0 || len(dst) == 0 {
		return nil
	}
	const bufferSize = 256 << 10
	perBuffer := min(max(bufferSize/c.from.Size, 1), p.count)
	buffer, at := make([]byte, perBuffer*c.from.Size), p.newCursor()
	for done := 0; done < p.count; {
		src := buffer[:min(perBuffer, p.count-done)*c.from.Size]
		if _, err := io.ReadFull(r, src); err != nil {
			return err
		}
		for len(src) > 0 {
			offset, stride, n := at.next(len(src) / c.from.Size)
			if m := c.run(dst[offset:], stride, src, n); m != nil {
				return m.describe(p.indexOf(done + m.index))
			}
			src, done = src[n*c.from.Size:], done+n
		}
	}
	return nil
}

// indexOf returns the index of the element that is the nth in the file.
func (p *Plan) indexOf(n int) []int {
	index := slices.Clone(p.header.Shape)
	for k := range index {
		if !p.header.Fortran {
			k = len(index) - 1 - k
		}
		index[k], n = n%index[k], n/index[k]
	}
	return index
}

// A cursor goes through the array in the order of the file. Its first axis is the one that varies fastest there.
type cursor struct {
	axes   []axis
	offset int
}

type axis struct{ index, length, stride int }

func (p *Plan) newCursor() *cursor {
	size := p.conversion.to.Size
	if !p.transposed() {
		return &cursor{axes: []axis{{length: p.count, stride: size}}}
	}
	c, stride := new(cursor), p.count*size
	for _, length := range p.header.Shape {
		if stride /= length; length > 1 {
			c.axes = append(c.axes, axis{length: length, stride: stride})
		}
	}
	return c
}

// next returns where the next n elements go, which are no more than most, and moves past them.
func (c *cursor) next(most int) (offset, stride, n int) {
	first := c.axes[0]
	offset, stride, n = c.offset, first.stride, min(most, first.length-first.index)
	for k, step := 0, n; k < len(c.axes); k, step = k+1, 1 {
		a := &c.axes[k]
		a.index, c.offset = a.index+step, c.offset+step*a.stride
		if a.index < a.length {
			break
		}
		a.index, c.offset = 0, c.offset-a.length*a.stride
	}
	return offset, stride, n
}
