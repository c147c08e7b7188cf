// Package peek reaches the few unexported fields of the standard library that
// have no accessor. Every caller works, less well, if its field has changed, and
// has a test that says so.
package peek

import "reflect"

// Field returns the field of the struct v at the end of a path of names, or nil
// if there is none of type T.
func Field[T any](v reflect.Value, names ...string) *T {
	for _, name := range names {
		if v.Kind() != reflect.Struct {
			return nil
		}
		v = v.FieldByName(name)
	}
	if !v.IsValid() || v.Type() != reflect.TypeFor[T]() || !v.CanAddr() {
		return nil
	}
	return (*T)(v.Addr().UnsafePointer())
}
