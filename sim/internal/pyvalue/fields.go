// Package pyvalue carries configurations, arguments and results between Go and
// Python, as JSON.
//
// It is not encoding/json's mapping, which has no infinity, spells an image out
// number by number, and silently pads or cuts an array of the wrong length.
package pyvalue

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/layout"
)

// A field is a field of a struct, under the name that Python knows.
type field struct {
	name     string
	index    []int
	exported bool
}

// fieldsOf lists the fields of a struct, with those of embedded structs in their place.
func fieldsOf(t reflect.Type) (fields []field) {
	for i := range t.NumField() {
		f := t.Field(i)
		jsonName, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		tag := cmp.Or(f.Tag.Get("sim"), jsonName)
		switch {
		case f.Name == "_" || tag == "-":
		case f.Anonymous && tag == "" && f.Type.Kind() == reflect.Struct:
			for _, inner := range fieldsOf(f.Type) {
				inner.index = slices.Concat(f.Index, inner.index)
				fields = append(fields, inner)
			}
		default:
			fields = append(fields, field{cmp.Or(tag, f.Name), f.Index, f.IsExported()})
		}
	}
	// As in Go, the shallower of two fields with one name hides the other.
	all := slices.Clone(fields)
	return slices.DeleteFunc(fields, func(f field) bool {
		return slices.ContainsFunc(all, func(other field) bool { return other.name == f.name && len(other.index) < len(f.index) })
	})
}

// find returns the index of the exported field that a key names, or -1. Without an exact match it
// ignores case and underscores, so that max_steps finds MaxSteps.
func find(fields []field, key string) int {
	if i := slices.IndexFunc(fields, func(f field) bool { return f.exported && f.name == key }); i >= 0 {
		return i
	}
	return slices.IndexFunc(fields, func(f field) bool { return f.exported && layout.NamesAlike(f.name, key) })
}
