package arena

import (
	"fmt"
	"reflect"
	"strings"
	"unsafe"

	"github.com/tenure/tenure/internal/layout"
	"github.com/tenure/tenure/lifecycle"
)

// Alloc returns a zeroed T in the arena. A T that holds Go pointers (strings,
// slices, maps and interfaces too) is an error that names the field.
func Alloc[T any](a *Arena) (*T, error) {
	s, err := Slice[T](a, 1)
	if err != nil {
		return nil, err
	}
	return &s[0], nil
}

// quickCount is so small that multiplying it by an element's size cannot overflow.
const quickCount = 1 << 15

// Slice returns n zeroed elements in the arena, under the rule of [Alloc]. Its
// capacity is n, so an append moves it to the Go heap.
func Slice[T any](a *Arena, n int) ([]T, error) {
	size := unsafe.Sizeof(*new(T))
	align := alignment(size, unsafe.Alignof(*new(T)))
	if a != nil && uint(n-1) < quickCount && size-1 < quickCount && isVetted[T](a) && !a.closed.Load() {
		size *= uintptr(n)
		if start := (a.used + align - 1) &^ (align - 1); start+size <= a.size {
			a.used = start + size
			a.handed += int64(size)
			return unsafe.Slice((*T)(unsafe.Add(a.base, start)), n), nil
		}
	}
	return AlignedSlice[T](a, n, 1)
}

// alignment returns where elements of a size and a Go alignment may start. On a
// 32-bit machine Go aligns 64-bit words to 4 bytes, but atomic operations and C on
// ARM need 8, and the Go heap gives that to the first word of an allocation.
func alignment(size, goAlign uintptr) uintptr {
	if unsafe.Sizeof(uintptr(0)) == 4 && goAlign == 4 && size >= 8 {
		return 8
	}
	return goAlign
}

func isVetted[T any](a *Arena) bool {
	if unsafe.Alignof(*new(T)) < unsafe.Alignof(uintptr(0)) {
		return true // A type with a pointer in it would be aligned for one.
	}
	for i := range a.vetted {
		if _, ok := a.vetted[i].(*T); ok {
			return true
		}
	}
	return false
}

const maxAlign = 1 << 30

// AlignedSlice is [Slice] with the first element at a multiple of align, a power
// of two: 64 for a cache line or AVX-512, a page for direct I/O.
func AlignedSlice[T any](a *Arena, n, align int) ([]T, error) {
	if a.unmade() {
		return nil, errUnmade("allocate")
	}
	if !isVetted[T](a) {
		if err := layout.PointerFree(reflect.TypeFor[T]()); err != nil {
			return nil, a.fail("allocate in", err)
		}
		a.vetted[a.nextVetted] = (*T)(nil)
		a.nextVetted = (a.nextVetted + 1) % len(a.vetted)
	}
	_, size, err := layout.Extent([]int{n}, unsafe.Sizeof(*new(T)))
	if align <= 0 || align > maxAlign || align&(align-1) != 0 {
		err = fmt.Errorf("the alignment is %d; it must be a power of two, up to 1 GiB", align)
	}
	var mem []byte
	if err == nil {
		mem, err = a.take(uintptr(size), max(uintptr(align), alignment(unsafe.Sizeof(*new(T)), unsafe.Alignof(*new(T)))))
	}
	if err != nil {
		return nil, a.fail("allocate in", err)
	}
	return layout.Cast[T](mem, n), nil
}

// take never touches the memory, which a Close may be unmapping.
func (a *Arena) take(size, align uintptr) ([]byte, error) {
	a.widest = max(a.widest, int(align))
	for !a.closed.Load() {
		if size == 0 {
			return nil, nil
		}
		padding := -(uintptr(a.base) + a.used) & (align - 1)
		if start := a.used + padding; start <= a.size && size <= a.size-start {
			a.used = start + size
			a.handed += int64(size)
			return unsafe.Slice((*byte)(unsafe.Add(a.base, start)), size), nil
		}
		if err := a.advance(int(size), int(align)); err != nil {
			return nil, err
		}
	}
	return nil, lifecycle.ErrClosed
}

// CString copies s into the arena with a closing NUL, and returns its first
// byte, to be passed as (*C.char)(unsafe.Pointer(p)). A NUL inside s is an
// error, since C would take it for the end.
func CString(a *Arena, s string) (*byte, error) {
	if at := strings.IndexByte(s, 0); at >= 0 {
		return nil, fmt.Errorf("allocate C string: there is a NUL at byte %d; pass binary data with Slice and a length", at)
	}
	b, err := Slice[byte](a, len(s)+1)
	if err != nil {
		return nil, err
	}
	a.mu.Lock() // Close, from another goroutine, must not unmap b during the copy.
	defer a.mu.Unlock()
	if a.closed.Load() {
		return nil, a.fail("allocate in", lifecycle.ErrClosed)
	}
	copy(b, s)
	return &b[0], nil
}
