package npy

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// A DType is NumPy's description of one element.
type DType struct {
	Text    string // is such as "<f8", or empty for a record
	Kind    byte   // is NumPy's letter, such as 'f', or one of the constants below
	Size    int
	Swapped bool    // says that the byte order is not this machine's
	Unit    string  // is that of a date or a duration, such as "ns" or "5m"
	Fields  []Field // are those of a record, without its padding
}

// A Field is part of a record.
type Field struct {
	Name   string
	Offset int
	Shape  []int
	Type   DType
}

const (
	kindDate, kindDuration = 'M', 'm'
	kindBytes, kindText    = 'S', 'U'
	kindVoid, kindObject   = 'V', 'O'
	kindRecord             = '['
)

// maxItem bounds the size of one element in a file, since one is read at a time at least.
const maxItem = 64 << 20

var nativeOrder = map[bool]string{true: "<", false: ">"}[binary.NativeEndian.Uint16([]byte{1, 0}) == 1]

// parseType reads a type such as "<f8", "|S5" or "<M8[ns]".
func parseType(text string) (d DType, ok bool) {
	d.Text = text
	if text != "" && strings.Contains("<>|=", text[:1]) {
		d.Swapped, text = strings.Contains("<>", text[:1]) && text[:1] != nativeOrder, text[1:]
	}
	if text == "" || !strings.Contains("biufcMmSUVO", text[:1]) {
		return d, false
	}
	d.Kind = text[0]
	digits, unit, timed := strings.Cut(text[1:], "[")
	d.Unit = strings.TrimSuffix(unit, "]")
	size, err := strconv.ParseUint(digits, 10, 28)
	if d.Size = int(size); d.Kind == kindText {
		d.Size *= 4
	}
	d.Swapped = d.Swapped && d.Size > 1
	return d, (err == nil || d.Kind == kindObject) && (!timed || d.isTime())
}

func (d DType) isTime() bool { return d.Kind == kindDate || d.Kind == kindDuration }

// findObjects reports whether the file's data is a pickle, and names any field that makes it one.
func (d DType) findObjects() (where string, found bool) {
	for _, f := range d.Fields {
		if _, found := f.Type.findObjects(); found {
			return fmt.Sprintf(" in its field %q", f.Name), true
		}
	}
	return "", d.Kind == kindObject
}

// characters returns a string's type as so many integers. It reports false for any other.
func (d DType) characters() (each DType, n int, ok bool) {
	switch d.Kind {
	case kindBytes, kindVoid:
		return DType{Text: d.Text, Kind: 'u', Size: 1}, d.Size, true
	case kindText:
		return DType{Text: d.Text, Kind: 'i', Size: 4, Swapped: d.Swapped}, d.Size / 4, true
	}
	return d, 0, false
}

var kindNames = map[byte]string{'i': "int", 'u': "uint", 'f': "float", 'c': "complex", kindDate: "datetime", kindDuration: "timedelta"}

// String gives the name by which NumPy's users know the type. For a number it is Go's too.
func (d DType) String() string {
	switch {
	case d.Kind == kindRecord:
		return "records"
	case d.Kind == 'b':
		return "bool"
	case d.Unit != "":
		return fmt.Sprintf("%s%d[%s]", kindNames[d.Kind], 8*d.Size, strings.Trim(strconv.Quote(d.Unit), `"`))
	case kindNames[d.Kind] != "":
		return fmt.Sprint(kindNames[d.Kind], 8*d.Size)
	}
	return strconv.Quote(d.Text)
}

// Descr returns NumPy's name for a Go bool or number, and "" for any other type.
func Descr(t reflect.Type) string { return DescrOf(t.Kind(), int(t.Size())) }

// DescrOf is [Descr] for a type of that kind and size.
func DescrOf(k reflect.Kind, size int) string {
	var kind string
	switch {
	case k == reflect.Bool:
		kind = "b"
	case k >= reflect.Int && k <= reflect.Int64:
		kind = "i"
	case k >= reflect.Uint && k <= reflect.Uintptr:
		kind = "u"
	case k == reflect.Float32 || k == reflect.Float64:
		kind = "f"
	case k == reflect.Complex64 || k == reflect.Complex128:
		kind = "c"
	default:
		return ""
	}
	if size == 1 {
		return "|" + kind + "1"
	}
	return nativeOrder + kind + strconv.Itoa(size)
}

// A goField is a field of a struct, with the name that it has in a file.
type goField struct {
	reflect.StructField
	name string
}

// fieldsOf lists the fields of a struct, but for those that are blank or have the tag "-".
func fieldsOf(t reflect.Type) (fields []goField, _ error) {
	taken := map[string]bool{}
	for i := range t.NumField() {
		f := t.Field(i)
		if f.Name == "_" || f.Tag.Get("npy") == "-" {
			continue
		}
		name := cmp.Or(f.Tag.Get("npy"), f.Name)
		if taken[name] {
			return nil, fmt.Errorf("two fields of %v are named %q; change a tag", t, name)
		}
		fields, taken[name] = append(fields, goField{f, name}), true
	}
	return fields, nil
}
