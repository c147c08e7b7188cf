//go:build cgo && linux

// Package codec binds a small C image library, which leaks on one of its error paths.
package codec

// #include "codec.h"
import "C"

import (
	"errors"
	"sync"
	"unsafe"
)

// ImageSize is the length of a whole image.
const ImageSize = 64 * 64

var loaded sync.Once

// Load prepares the library. It must be called before Brightness.
func Load() { loaded.Do(func() { C.codec_load() }) }

// Brightness returns the mean of an image's pixels.
func Brightness(image []byte) (int, error) {
	mean := C.codec_brightness((*C.uchar)(unsafe.Pointer(unsafe.SliceData(image))), C.size_t(len(image)))
	if mean < 0 {
		return 0, errors.New("the image is cut short")
	}
	return int(mean), nil
}
