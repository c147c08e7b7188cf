//go:build cgo

// Package scoped gives a scope the things that a call into C needs: strings, memory, handles and
// pinned Go values. Each is released when the scope closes, and not before, so it suits what C keeps
// for as long as an object lives. For a single call, defer does as well.
//
// C's types belong to the package that imports C, so the caller names them:
//
//	name, err := scoped.CString[C.char](s, "arm")
//	torques, err := scoped.Malloc[C.double](s, 7)
//
// On error nothing has been made. Nothing guards what these return after the scope has closed. The
// package needs cgo.
package scoped

// #include <stdlib.h>
import "C"

import (
	"errors"
	"fmt"
	"math"
	"path"
	"reflect"
	"runtime"
	"runtime/cgo"
	"strings"
	"syscall"
	"unsafe"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/lifecycle"
)

// CString is C.CString. Text that has a zero byte is an error, since C would see only a part of it.
func CString[Char ~int8 | ~uint8](s *lifecycle.Scope, text string) (*Char, error) {
	const name = "C string"
	if at := strings.IndexByte(text, 0); at >= 0 {
		return nil, refusal(s, name, fmt.Errorf("byte %d is zero, where C would take the text to end; copy it into memory from Malloc", at))
	}
	chars, err := allocate[Char](s, name, len(text)+1)
	if err != nil {
		return nil, err
	}
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&chars[0])), len(text)), text)
	return &chars[0], nil
}

// Malloc returns n zeroed values in C's heap, aligned as malloc aligns them. Their bytes count toward
// the scope's limits. [unsafe.SliceData] gives the pointer for C, which is not nil even if n is zero. They may
// hold pointers to C's memory, but to Go's only if that is pinned.
func Malloc[T any](s *lifecycle.Scope, n int) ([]T, error) { return allocate[T](s, "C memory", n) }

func allocate[T any](s *lifecycle.Scope, name string, n int) ([]T, error) {
	size := max(int(reflect.TypeFor[T]().Size()), 1)
	if n < 0 || n > math.MaxInt/size {
		return nil, refusal(s, name, fmt.Errorf("%d values of %d bytes cannot be allocated; check the count", n, size))
	}
	var block unsafe.Pointer
	_, err := lifecycle.Acquire(s, name, func() (unsafe.Pointer, error) {
		block = C.calloc(C.size_t(max(n, 1)), C.size_t(size))
		if block == nil {
			return nil, syscall.ENOMEM
		}
		return block, nil
	}, free, lifecycle.Cost(lifecycle.Usage{Bytes: int64(n * size)}))
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*T)(block), max(n, 1))[:n], nil
}

func free(block unsafe.Pointer) error {
	C.free(block)
	return nil
}

// Handle is cgo.NewHandle, for a Go value that C is to pass back to a callback. The caller must not delete it.
func Handle[T any](s *lifecycle.Scope, v T) (cgo.Handle, error) {
	h := cgo.NewHandle(v)
	if _, err := s.Defer("cgo.Handle", func() error { h.Delete(); return nil }); err != nil {
		return 0, err
	}
	return h, nil
}

// Pin pins the Go object that p points into, as runtime.Pinner does, so that C may keep p. For a slice,
// pass [unsafe.SliceData] of it. The objects that it points to need pins of their own.
func Pin[T any](s *lifecycle.Scope, p *T) error {
	const name = "pin"
	if p == nil {
		return refusal(s, name, errors.New("the pointer is nil; pass one"))
	}
	pinner := new(runtime.Pinner)
	pinner.Pin(p)
	_, err := s.Defer(name, func() error { pinner.Unpin(); return nil })
	return err
}

func refusal(s *lifecycle.Scope, name string, cause error) error {
	return errs.Op("open", path.Join(s.Path(), name), cause)
}
