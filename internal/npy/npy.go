// Package npy is NumPy's .npy format, versions 1.0 to 3.0, and the .npz archives of it.
//
// A file has a magic string, a version, a length, a Python dict literal, and then the data.
// [Parse] and [Encode] are about all but the data, and a [Plan] turns that into Go values.
package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
)

const (
	magic      = "\x93NUMPY"
	pickleMark = 0x80 // begins a pickle of protocol 2 or later

	// MaxHeader is the longest header that is read, with its prefix.
	MaxHeader = 64 << 10
	// MaxDims is NumPy's own limit.
	MaxDims = 64
)

// A Header describes the array in a file.
type Header struct {
	Type    DType
	Fortran bool
	Shape   []int
	Offset  int // of the data
}

var errCutShort = errors.New("the file is cut short inside its header; write it again with numpy.save")

// Parse reads the header from the start of a file, of which it needs at most
// MaxHeader bytes.
func Parse(start []byte) (Header, error) {
	switch {
	case bytes.HasPrefix(start, []byte("PK\x03\x04")), bytes.HasPrefix(start, []byte("PK\x05\x06")):
		return Header{}, ErrArchive
	case len(start) < len(magic)+2 && strings.HasPrefix(magic, string(start[:min(len(start), len(magic))])):
		return Header{}, errCutShort
	case start[0] == pickleMark:
		return Header{}, errors.New("it is a pickle, which is never read; write it with numpy.save")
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
		return Header{}, fmt.Errorf("its header has %d bytes, above the limit of %d; save it with fewer fields", to, MaxHeader)
	}
	if to > int64(len(start)) {
		return Header{}, errCutShort
	}
	h, err := parseDict(string(start[from:to]), major < 3)
	if errors.Is(err, errTooLong) || errors.Is(err, errHugeItem) {
		return Header{}, err
	}
	if err != nil {
		return Header{}, fmt.Errorf("its header is malformed: %w; write it again with numpy.save", err)
	}
	h.Offset = int(to)
	return h, nil
}
