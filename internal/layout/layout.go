// Package layout decides which types may live outside the Go heap, and sizes
// arrays of them without overflow.
package layout

import (
	"fmt"
	"reflect"
	"strings"
	"sync"
	"unsafe"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/units"
)

var verdicts sync.Map // reflect.Type to error

// PointerFree returns an error, naming the field, if t holds a Go pointer. The
// collector does not look in mapped memory, so it would free the pointer's target.
func PointerFree(t reflect.Type) error {
	verdict, known := verdicts.Load(t)
	if !known {
		if field, bad := findPointer(t); bad != nil && field == "" {
			verdict = fmt.Errorf("type %v holds a Go pointer, %s", t, remedy)
		} else if bad != nil {
			verdict = fmt.Errorf("type %v holds a Go pointer in %s (%v), %s", t, field, bad, remedy)
		}
		verdicts.Store(t, verdict)
	}
	err, _ := verdict.(error)
	return err
}

const remedy = "which the collector cannot see outside its heap; use numbers, arrays and structs of them, and uintptr for a C address"

func findPointer(t reflect.Type) (field string, bad reflect.Type) {
	switch t.Kind() {
	case reflect.Pointer, reflect.UnsafePointer, reflect.String, reflect.Slice, reflect.Map,
		reflect.Interface, reflect.Chan, reflect.Func:
		return "", t
	case reflect.Array:
		if t.Len() > 0 {
			return findPointer(t.Elem())
		}
	case reflect.Struct:
		for i := range t.NumField() {
			if inner, bad := findPointer(t.Field(i).Type); bad != nil && inner == "" {
				return "field " + t.Field(i).Name, bad
			} else if bad != nil {
				return "field " + t.Field(i).Name + "." + inner[len("field "):], bad
			}
		}
	default:
	}
	return "", nil
}

// Peel returns the lengths of the Go arrays that t is, if any, and what they are arrays of.
func Peel(t reflect.Type) (shape []int, element reflect.Type) {
	for ; t.Kind() == reflect.Array; t = t.Elem() {
		shape = append(shape, t.Len())
	}
	return shape, t
}

// CheckSize returns an error if n is not a size that can be mapped.
func CheckSize(what string, n int64) error { return checkBytes(what, n, int64(sys.MaxSize)) }

// CheckAmount is CheckSize for a number of bytes that is not itself mapped, and so
// may exceed a 32-bit address space: an offset in a file, or a bound.
func CheckAmount(what string, n int64) error { return checkBytes(what, n, sys.MaxAmount) }

func checkBytes(what string, n, most int64) error {
	if n < 0 {
		return fmt.Errorf("the %s is %d; it must be zero or more", what, n)
	}
	if n > most {
		return fmt.Errorf("the %s is %s, more than can be addressed; check how it is computed", what, units.Bytes(n))
	}
	return nil
}

// Extent returns how many elements and bytes an array of that shape has.
func Extent(shape []int, elemSize uintptr) (count, bytes int, err error) {
	// The bound ignores dimensions of zero, so that strides cannot overflow either.
	count, room := 1, sys.MaxSize/max(int(elemSize), 1)
	for _, n := range shape {
		if n < 0 {
			return 0, 0, fmt.Errorf("the length %d in %v is negative; it must be zero or more", n, append([]int(nil), shape...))
		}
		if n > room {
			return 0, 0, fmt.Errorf("%v elements of %d bytes are more than can be addressed; check how the size is computed",
				append([]int(nil), shape...), elemSize)
		}
		count, room = count*n, room/max(n, 1)
	}
	return count, count * int(elemSize), nil
}

// Cast returns the start of mem as n elements. mem is long enough, and aligned.
func Cast[T any](mem []byte, n int) []T {
	if n == 0 || unsafe.Sizeof(*new(T)) == 0 {
		return make([]T, n)
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&mem[0])), n)
}

// NamesAlike reports whether two names of a field differ at most in case and underscores, as
// Go's PosX and Python's pos_x do.
func NamesAlike(a, b string) bool {
	return strings.EqualFold(strings.ReplaceAll(a, "_", ""), strings.ReplaceAll(b, "_", ""))
}
