package pyvalue

import (
	"encoding"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"unsafe"

	"github.com/tenure/tenure/internal/layout"
	"github.com/tenure/tenure/internal/npy"
)

// maxDepth stops at a value that holds itself, and stays within Python's limit on recursion.
const maxDepth = 200

// Encode returns a value in a form that encoding/json can write. An error begins with
// name, and says which part of the value cannot cross.
//
// Besides the tags of [Decode], an array or slice of numbers becomes
// {"$array": base64, "dtype": NumPy's name, "shape": lengths}.
func Encode(name string, value any) (any, error) { return encode(name, reflect.ValueOf(value), 0) }

func encode(path string, v reflect.Value, depth int) (any, error) {
	kind := v.Kind()
	if !v.IsValid() || (kind == reflect.Pointer || kind == reflect.Interface) && v.IsNil() {
		return nil, nil
	}
	if depth > maxDepth {
		return nil, fmt.Errorf("%.80s is nested over %d deep; it must not hold itself", path, maxDepth)
	}
	if hasText(v.Type()) {
		addressable := reflect.New(v.Type())
		addressable.Elem().Set(v)
		text, err := addressable.Interface().(encoding.TextMarshaler).MarshalText()
		return string(text), err
	}
	switch {
	case kind == reflect.Bool:
		return v.Bool(), nil
	case kind == reflect.String:
		return v.String(), nil
	case v.CanInt():
		return v.Int(), nil
	case v.CanUint():
		return v.Uint(), nil
	case v.CanFloat():
		return Float(v.Float()), nil
	case kind == reflect.Pointer || kind == reflect.Interface:
		return encode(path, v.Elem(), depth+1)
	case kind == reflect.Array || kind == reflect.Slice:
		return encodeList(path, v, depth)
	case kind == reflect.Map:
		return encodeMap(path, v, depth)
	case kind == reflect.Struct:
		return encodeStruct(path, v, depth)
	}
	return nil, fmt.Errorf("%s is a %v, which cannot reach Python; use numbers, strings, slices, maps and structs", path, v.Type())
}

// A Float reaches Python as a float even if it is whole, infinite or not a number.
type Float float64

// MarshalJSON writes x so that Python reads the same float.
func (x Float) MarshalJSON() ([]byte, error) {
	text := strconv.FormatFloat(float64(x), 'e', -1, 64)
	if math.IsInf(float64(x), 0) || math.IsNaN(float64(x)) {
		text = `{"$float":"` + text + `"}`
	}
	return []byte(text), nil
}

// hasText reports whether t, or a pointer to it, has MarshalText.
func hasText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

func encodeList(path string, v reflect.Value, depth int) (_ any, err error) {
	inner, element := layout.Peel(v.Type().Elem())
	if dtype := npy.Descr(element); dtype != "" && !hasText(element) {
		// An array in a value has no address, so the elements are copied to where they have one.
		packed := reflect.MakeSlice(reflect.SliceOf(v.Type().Elem()), v.Len(), v.Len())
		reflect.Copy(packed, v)
		data := unsafe.Slice((*byte)(packed.UnsafePointer()), v.Len()*int(v.Type().Elem().Size()))
		if v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8 {
			return map[string]any{"$bytes": data}, nil
		}
		return map[string]any{"$array": data, "dtype": dtype, "shape": append([]int{v.Len()}, inner...)}, nil
	}
	list := make([]any, v.Len())
	for i := 0; i < len(list) && err == nil; i++ {
		list[i], err = encode(path+"["+strconv.Itoa(i)+"]", v.Index(i), depth+1)
	}
	return list, err
}

func encodeMap(path string, v reflect.Value, depth int) (any, error) {
	dict := make(map[string]any, v.Len())
	for k, element := range v.Seq2() {
		key, err := encode("a key of "+path, k, depth+1)
		switch key.(type) {
		case string, int64, uint64:
		default:
			return nil, fmt.Errorf("%s has keys of type %v; use strings or integers", path, k.Type())
		}
		if err == nil {
			dict[fmt.Sprint(key)], err = encode(fmt.Sprintf("%s[%v]", path, key), element, depth+1)
		}
		if err != nil {
			return nil, err
		}
	}
	return dict, nil
}

func encodeStruct(path string, v reflect.Value, depth int) (_ any, err error) {
	if v.NumField() == 0 {
		return nil, nil // This is how a method has no result.
	}
	dict := map[string]any{}
	for _, f := range fieldsOf(v.Type()) {
		if !f.exported { // Leaving it out would spoil a saved state without a word.
			return nil, fmt.Errorf("%s.%s cannot reach Python; export it, or leave it out with the tag `json:\"-\"`", path, f.name)
		}
		if dict[f.name], err = encode(path+"."+f.name, v.FieldByIndex(f.index), depth+1); err != nil {
			return nil, err
		}
	}
	return dict, nil
}
