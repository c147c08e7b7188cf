// Package npy reads and writes the header of NumPy's .npy format, versions 1.0
// to 3.0: a magic string, a version, a length, and a Python dict literal.
package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/tenure/tenure/internal/layout"
)

const (
	magic = "\x93NUMPY"

	// MaxHeader is the longest header that is read, with its prefix.
	MaxHeader = 64 << 10
	// MaxDims is NumPy's own limit.
	MaxDims = 64
	// DataOffset is where the data starts in the files that Encode begins.
	DataOffset = 4096
)

// A Header describes the array in a file.
type Header struct {
	Descr   string // such as "<f8"; empty for a structured type
	Fortran bool
	Shape   []int
	Offset  int // of the data
}

var nativeOrder = map[bool]string{true: "<", false: ">"}[binary.NativeEndian.Uint16([]byte{1, 0}) == 1]

// Descr returns NumPy's name for a Go type, or "" if it has none.
func Descr(t reflect.Type) string { return DescrOf(t.Kind(), int(t.Size())) }

// DescrOf is [Descr] for a type of that kind and size.
func DescrOf(k reflect.Kind, size int) string {
	var kind string
	switch {
	case k == reflect.Bool:
		kind = "b"
	case k >= reflect.Int && k <= reflect.Int64:
		kind = "i"
	case k >= reflect.Uint && k <= reflect.Uintptr:
		kind = "u"
	case k == reflect.Float32 || k == reflect.Float64:
		kind = "f"
	case k == reflect.Complex64 || k == reflect.Complex128:
		kind = "c"
	default:
		return ""
	}
	if size == 1 {
		return "|" + kind + "1"
	}
	return nativeOrder + kind + strconv.Itoa(size)
}

// goTypes names the Go type for each kind and size. NumPy's names are the same.
var goTypes = map[string]string{
	"b1": "bool", "i1": "int8", "i2": "int16", "i4": "int32", "i8": "int64",
	"u1": "uint8", "u2": "uint16", "u4": "uint32", "u8": "uint64",
	"f4": "float32", "f8": "float64", "c8": "complex64", "c16": "complex128",
}

func descrOrError(t reflect.Type) (string, error) {
	if descr := Descr(t); descr != "" {
		return descr, nil
	}
	return "", fmt.Errorf("type %v has no .npy form; use a bool, integer, float or complex type, with one more axis for the fields", t)
}

// Encode returns a version 1.0 header of DataOffset bytes.
func Encode(t reflect.Type, shape []int) ([]byte, error) {
	descr, err := descrOrError(t)
	if err != nil {
		return nil, err
	}
	if len(shape) > MaxDims {
		return nil, fmt.Errorf("the shape has %d axes; NumPy allows %d", len(shape), MaxDims)
	}
	dims := ""
	for _, n := range shape {
		dims += strconv.Itoa(n) + ", "
	}
	header := binary.LittleEndian.AppendUint16([]byte(magic+"\x01\x00"), uint16(DataOffset-len(magic)-4))
	header = fmt.Appendf(header, "{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", descr, strings.TrimSuffix(dims, " "))
	return append(append(header, bytes.Repeat([]byte(" "), DataOffset-1-len(header))...), '\n'), nil
}

var errCutShort = errors.New("the file is cut short inside its header; write it again with numpy.save")

// Parse reads the header from the start of a file, of which it needs at most
// MaxHeader bytes.
func Parse(start []byte) (Header, error) {
	switch {
	case bytes.HasPrefix(start, []byte("PK\x03\x04")), bytes.HasPrefix(start, []byte("PK\x05\x06")):
		return Header{}, errors.New("it is an .npz archive; take one array out with numpy.save(out, numpy.load(path)[name])")
	case len(start) < len(magic)+2 && strings.HasPrefix(magic, string(start[:min(len(start), len(magic))])):
		return Header{}, errCutShort
	case !bytes.HasPrefix(start, []byte(magic)):
		return Header{}, errors.New("it is not an .npy file; write it with numpy.save")
	}
	major, minor, rest := start[len(magic)], start[len(magic)+1], start[len(magic)+2:]
	if major < 1 || major > 3 || minor != 0 {
		return Header{}, fmt.Errorf("its format version is %d.%d; write it with numpy.lib.format.write_array(f, a, version=(1, 0))", major, minor)
	}
	var field [4]byte
	width := min(2*int(major), len(field))
	if copy(field[:width], rest) < width {
		return Header{}, errCutShort
	}
	from := len(magic) + 2 + width
	to := int64(from) + int64(binary.LittleEndian.Uint32(field[:]))
	if to > MaxHeader {
		return Header{}, fmt.Errorf("its header has %d bytes, above the limit of %d; save a plain numeric array with numpy.save", to, MaxHeader)
	}
	if to > int64(len(start)) {
		return Header{}, errCutShort
	}
	h, err := parseDict(string(start[from:to]))
	if errors.Is(err, errTooLong) {
		return Header{}, err
	}
	if err != nil {
		return Header{}, fmt.Errorf("its header is malformed: %w; write it again with numpy.save", err)
	}
	h.Offset = int(to)
	return h, nil
}

// Check returns how many elements the file holds if they can be read in place as
// values of t, and otherwise the cause and the NumPy call that converts them.
func (h Header) Check(t reflect.Type, fileSize int64) (count int, err error) {
	want, err := descrOrError(t)
	if err != nil {
		return 0, err
	}
	order, code := "", h.Descr
	if code != "" && strings.Contains("<>|=", code[:1]) {
		order, code = code[:1], code[1:]
	}
	convert := func(expression string) string { return "convert it with numpy.save(out, " + expression + ")" }
	astype := ".astype('" + goTypes[want[1:]] + "')"
	long := 0
	for _, n := range h.Shape {
		if n > 1 {
			long++
		}
	}
	count, size, err := layout.Extent(h.Shape, t.Size())
	switch {
	case h.Descr == "":
		return 0, errors.New("it holds records; " + convert("numpy.load(path)[field]"))
	case strings.HasPrefix(code, "O"):
		return 0, errors.New("it holds pickled Python objects; if you trust it, " + convert("numpy.load(path, allow_pickle=True)"+astype))
	case code != want[1:] && goTypes[code] != "":
		return 0, fmt.Errorf("it holds %s, not %v; open it as that, or %s", goTypes[code], t, convert("numpy.load(path)"+astype))
	case code != want[1:]:
		return 0, fmt.Errorf("it holds %q, for which Go has no type; %s", h.Descr, convert("numpy.load(path)"+astype))
	case t.Size() > 1 && (order == "<" || order == ">") && order != nativeOrder:
		return 0, fmt.Errorf("it is %s-endian; %s", map[string]string{"<": "little", ">": "big"}[order], convert("numpy.load(path)"+astype))
	case err != nil:
		return 0, err
	case h.Fortran && long > 1 && count > 0:
		return 0, errors.New("it is column-major; " + convert("numpy.ascontiguousarray(numpy.load(path))"))
	case h.Offset%t.Align() != 0:
		return 0, fmt.Errorf("its data starts at byte %d, which is not aligned for %v; %s", h.Offset, t, convert("numpy.load(path)"))
	case fileSize-int64(h.Offset) < int64(size):
		return 0, fmt.Errorf("the file is cut short: shape %v needs %d bytes of data and it has %d; copy it again, or write it again with numpy.save",
			h.Shape, size, fileSize-int64(h.Offset))
	}
	return count, nil
}
