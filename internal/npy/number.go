package npy

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"
)

// A number holds any of NumPy's exactly: a whole one as a sign and a magnitude, and any
// other as a complex one.
type number struct {
	whole, negative bool
	magnitude       uint64
	re, im          float64
}

func integer(n int64) number {
	if n < 0 {
		return number{whole: true, negative: true, magnitude: -uint64(n)}
	}
	return number{whole: true, magnitude: uint64(n)}
}

func (v number) String() string {
	switch {
	case v.whole && v.negative:
		return fmt.Sprint("-", v.magnitude)
	case v.whole:
		return fmt.Sprint(v.magnitude)
	case v.im != 0:
		return fmt.Sprint(complex(v.re, v.im))
	}
	return fmt.Sprint(v.re)
}

// asWhole returns v as a whole number, if it is one whose magnitude fits in 64 bits.
func (v number) asWhole() (number, bool) {
	if v.whole {
		return v, true
	}
	size := math.Abs(v.re)
	return number{whole: true, negative: v.re < 0, magnitude: uint64(size)}, v.im == 0 && size < 1<<64 && size == math.Trunc(size)
}

// asComplex returns the parts of v, unless a float64 would round it.
func (v number) asComplex() (re, im float64, exact bool) {
	if !v.whole {
		return v.re, v.im, true
	}
	const precision = 53
	if re = float64(v.magnitude); v.negative {
		re = -re
	}
	return re, 0, bits.Len64(v.magnitude)-bits.TrailingZeros64(v.magnitude) <= precision
}

// readable reports whether d is a number that readNumber knows. A long double is not, since
// its format is that of the machine which wrote it, and the file does not say.
func (d DType) readable() bool {
	return slices.Contains(map[byte][]int{
		'b': {1}, 'i': {1, 2, 4, 8}, 'u': {1, 2, 4, 8}, 'f': {2, 4, 8}, 'c': {8, 16}, kindDate: {8}, kindDuration: {8},
	}[d.Kind], d.Size)
}

func readBits(b []byte, size int, swapped bool) (n uint64) {
	switch size {
	case 1:
		n = uint64(b[0])
	case 2:
		n = uint64(binary.NativeEndian.Uint16(b))
	case 4:
		n = uint64(binary.NativeEndian.Uint32(b))
	default:
		n = binary.NativeEndian.Uint64(b)
	}
	if swapped {
		n = bits.ReverseBytes64(n) >> (64 - 8*size)
	}
	return n
}

func writeBits(b []byte, size int, n uint64) {
	switch size {
	case 1:
		b[0] = byte(n)
	case 2:
		binary.NativeEndian.PutUint16(b, uint16(n))
	case 4:
		binary.NativeEndian.PutUint32(b, uint32(n))
	default:
		binary.NativeEndian.PutUint64(b, n)
	}
}

func readFloat(b []byte, size int, swapped bool) float64 {
	switch n := readBits(b, size, swapped); size {
	case 2:
		return halfToFloat(n)
	case 4:
		return float64(math.Float32frombits(uint32(n)))
	default:
		return math.Float64frombits(n)
	}
}

// halfToFloat widens an IEEE 754 binary16: a sign, five bits of exponent and ten of fraction.
func halfToFloat(half uint64) float64 {
	sign, exponent, fraction := half>>15<<63, half>>10&0x1f, half&0x3ff
	switch exponent {
	case 0:
		return math.Float64frombits(sign | math.Float64bits(float64(fraction)/(1<<24)))
	case 0x1f:
		exponent = 0x7ff
	default:
		exponent += 1023 - 15
	}
	return math.Float64frombits(sign | exponent<<52 | fraction<<42)
}

func readNumber(d *DType, b []byte) number {
	switch d.Kind {
	case 'b':
		return number{whole: true, magnitude: uint64(min(b[0], 1))}
	case 'u':
		return number{whole: true, magnitude: readBits(b, d.Size, d.Swapped)}
	case 'f':
		return number{re: readFloat(b, d.Size, d.Swapped)}
	case 'c':
		return number{re: readFloat(b, d.Size/2, d.Swapped), im: readFloat(b[d.Size/2:], d.Size/2, d.Swapped)}
	}
	spare := 64 - 8*d.Size
	return integer(int64(readBits(b, d.Size, d.Swapped)) << spare >> spare)
}

func writeFloat(b []byte, size int, x float64) (exact bool) {
	if size == 8 {
		writeBits(b, size, math.Float64bits(x))
		return true
	}
	writeBits(b, size, uint64(math.Float32bits(float32(x))))
	return float64(float32(x)) == x || math.IsNaN(x)
}

// writeNumber stores v as a Go bool or number, and reports whether that is still v.
func writeNumber(d *DType, b []byte, v number) (exact bool) {
	if d.Kind == 'f' || d.Kind == 'c' {
		re, im, exact := v.asComplex()
		if d.Kind == 'f' {
			return writeFloat(b, d.Size, re) && im == 0 && exact
		}
		return writeFloat(b, d.Size/2, re) && writeFloat(b[d.Size/2:], d.Size/2, im) && exact
	}
	v, exact = v.asWhole()
	n, most := v.magnitude, uint64(math.MaxUint64)>>(64-8*d.Size)
	switch {
	case d.Kind == 'i' && v.negative:
		n, most = -n, most/2+1
	case d.Kind == 'i':
		most /= 2
	case v.negative:
		return false
	case d.Kind == 'b':
		most = 1
	}
	writeBits(b, d.Size, n)
	return exact && v.magnitude <= most
}
