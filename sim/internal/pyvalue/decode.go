package pyvalue

import (
	"bytes"
	"encoding"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Decode reads what Python has written into a T. None gives the zero T, and so does
// no text. An error begins with name, and says which part of the value does not fit.
//
// A float that JSON cannot spell comes as {"$float": "inf"}, and bytes as {"$bytes": base64}.
func Decode[T any](name string, text []byte) (value T, err error) {
	if len(text) == 0 {
		return value, nil
	}
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		return value, fmt.Errorf("%s is not JSON: %w", name, err)
	}
	err = assign(name, reflect.ValueOf(&value).Elem(), untag(tree))
	return value, err
}

// untag replaces a tagged object with the number or the bytes that it stands for.
func untag(node any) any {
	object, _ := node.(map[string]any)
	if text, ok := object["$float"].(string); ok {
		return json.Number(text)
	}
	if text, ok := object["$bytes"].(string); ok {
		if data, err := base64.StdEncoding.DecodeString(text); err == nil {
			return data
		}
	}
	return node
}

func assign(path string, to reflect.Value, node any) error {
	if node == nil {
		return nil
	}
	if text, ok := node.(string); ok {
		if u, ok := to.Addr().Interface().(encoding.TextUnmarshaler); ok {
			if err := u.UnmarshalText([]byte(text)); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
			return nil
		}
	}
	if to.Kind() == reflect.Pointer && to.Type().Elem().Kind() != reflect.Pointer {
		to.Set(reflect.New(to.Type().Elem()))
		return assign(path, to.Elem(), node)
	}
	switch node := node.(type) {
	case []any:
		return assignList(path, to, node)
	case []byte:
		return assignBytes(path, to, node)
	case map[string]any:
		return assignDict(path, to, node)
	}
	if !setScalar(to, node) {
		if text, ok := node.(string); ok {
			return mismatch(path, fmt.Sprintf("%.40q", text), to)
		}
		return mismatch(path, fmt.Sprint(node), to)
	}
	return nil
}

func mismatch(path, given string, to reflect.Value) error {
	return fmt.Errorf("%s is %s, which does not fit Go's %v", path, given, to.Type())
}

// setScalar reports whether the value fits exactly, apart from the rounding of a float.
func setScalar(to reflect.Value, node any) bool {
	number, isNumber := node.(json.Number)
	switch {
	case !isNumber:
		if from := reflect.ValueOf(node); from.Kind() == to.Kind() {
			to.Set(from.Convert(to.Type()))
			return true
		}
	case to.CanInt():
		n, err := strconv.ParseInt(wholePart(number), 10, to.Type().Bits())
		to.SetInt(n)
		return err == nil
	case to.CanUint():
		n, err := strconv.ParseUint(wholePart(number), 10, to.Type().Bits())
		to.SetUint(n)
		return err == nil
	case to.CanFloat():
		x, err := strconv.ParseFloat(string(number), to.Type().Bits())
		to.SetFloat(x)
		return err == nil
	}
	return false
}

// wholePart lets a count be written as 1e6, which Python spells 1000000.0.
func wholePart(n json.Number) string { return strings.TrimSuffix(string(n), ".0") }

// resize makes a slice of length n, or checks the length of an array.
func resize(path, given string, to reflect.Value, n int) error {
	switch {
	case to.Kind() == reflect.Slice:
		to.Set(reflect.MakeSlice(to.Type(), n, n))
	case to.Kind() != reflect.Array || to.Len() != n:
		return mismatch(path, fmt.Sprintf("%s of length %d", given, n), to)
	}
	return nil
}

func assignList(path string, to reflect.Value, list []any) error {
	err := resize(path, "a list", to, len(list))
	for i := 0; i < len(list) && err == nil; i++ {
		err = assign(path+"["+strconv.Itoa(i)+"]", to.Index(i), untag(list[i]))
	}
	return err
}

func assignBytes(path string, to reflect.Value, data []byte) error {
	if err := resize(path, "bytes", to, len(data)); err != nil {
		return err
	}
	if to.Type().Elem().Kind() != reflect.Uint8 {
		return mismatch(path, "bytes", to)
	}
	copy(to.Bytes(), data)
	return nil
}

func assignDict(path string, to reflect.Value, dict map[string]any) error {
	put := putField
	if to.Kind() == reflect.Map {
		to.Set(reflect.MakeMap(to.Type()))
		put = putEntry
	} else if to.Kind() != reflect.Struct {
		return mismatch(path, "a dict", to)
	}
	for _, key := range slices.Sorted(maps.Keys(dict)) { // The same input then gives the same error.
		if err := put(path, to, key, untag(dict[key])); err != nil {
			return err
		}
	}
	return nil
}

func putField(path string, to reflect.Value, key string, node any) error {
	fields := fieldsOf(to.Type())
	if i := find(fields, key); i >= 0 {
		return assign(path+"."+fields[i].name, to.FieldByIndex(fields[i].index), node)
	}
	var names []string
	for _, f := range fields {
		if f.exported {
			names = append(names, f.name)
		}
	}
	return fmt.Errorf("%s has no field %q; its fields are %q", path, key, names)
}

func putEntry(path string, to reflect.Value, key string, node any) error {
	k, v := reflect.New(to.Type().Key()).Elem(), reflect.New(to.Type().Elem()).Elem()
	var spelled any = key
	if k.CanInt() || k.CanUint() {
		spelled = json.Number(key) // JSON has made a string of it.
	}
	if err := assign("a key of "+path, k, spelled); err != nil {
		return err
	}
	if err := assign(fmt.Sprintf("%s[%q]", path, key), v, node); err != nil {
		return err
	}
	to.SetMapIndex(k, v)
	return nil
}
