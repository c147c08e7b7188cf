package npy

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tenure/tenure/internal/layout"
)

// Encode returns the version 1.0 header of a row-major array of t. If t is a Go array,
// its lengths are the file's last axes.
func Encode(t reflect.Type, shape []int) ([]byte, error) {
	if err := layout.PointerFree(t); err != nil {
		return nil, err
	}
	inner, element := layout.Peel(t)
	shape = slices.Concat(shape, inner)
	if len(shape) > MaxDims {
		return nil, fmt.Errorf("the shape has %d axes; NumPy allows %d", len(shape), MaxDims)
	}
	descr, err := literalOf(element)
	if err != nil {
		return nil, err
	}
	dict := fmt.Sprintf("{'descr': %s, 'fortran_order': False, 'shape': %s, }", descr, tuple(shape))

	// The data starts on a page. But older NumPys cannot map a file that ends there.
	const prefix, page, leastAlignment = len(magic) + 4, 4096, 64
	length := (prefix + len(dict) + page) / page * page
	if slices.Contains(shape, 0) || element.Size() == 0 {
		length += leastAlignment
	}
	if length > MaxHeader {
		return nil, fmt.Errorf("the fields of %v need a header of %d bytes, above the limit of %d; use arrays in place of some", t, length, MaxHeader)
	}
	header := binary.LittleEndian.AppendUint16([]byte(magic+"\x01\x00"), uint16(length-prefix))
	header = append(header, dict...)
	return append(append(header, bytes.Repeat([]byte(" "), length-1-len(header))...), '\n'), nil
}

func tuple(shape []int) string {
	dims := ""
	for _, n := range shape {
		dims += strconv.Itoa(n) + ", "
	}
	return "(" + strings.TrimSuffix(dims, " ") + ")"
}

// literalOf returns the Python literal that describes a bool, a number or a struct.
func literalOf(t reflect.Type) (string, error) {
	if t.Kind() != reflect.Struct {
		// Only an array of length zero can have brought any other type this far.
		return "'" + cmp.Or(Descr(t), "|u1") + "'", nil
	}
	fields, err := fieldsOf(t)
	var parts []string
	var end uintptr
	padTo := func(offset uintptr) {
		if offset > end {
			parts = append(parts, fmt.Sprintf("('', '|V%d')", offset-end))
		}
	}
	for _, f := range fields {
		shape, element := layout.Peel(f.Type)
		descr, err := literalOf(element)
		if err != nil {
			return "", err
		}
		if len(shape) > 0 {
			descr += ", " + tuple(shape)
		}
		padTo(f.Offset)
		// Python reads every escape that Go writes here as Go means it.
		parts, end = append(parts, fmt.Sprintf("(%s, %s)", strconv.QuoteToASCII(f.name), descr)), f.Offset+f.Type.Size()
	}
	padTo(t.Size())
	return "[" + strings.Join(parts, ", ") + "]", err
}
