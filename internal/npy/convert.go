package npy

import (
	"fmt"
	"math"
	"math/bits"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tenure/tenure/internal/layout"
)

// A conversion turns elements of a file into values of a Go type. It is for numbers, or else
// made of others: one for each field of a struct, or one for the characters of a string.
type conversion struct {
	from, to DType
	goType   reflect.Type
	scale    uint64 // is the nanoseconds in the file's unit, for a time.Duration
	parts    []part

	verbatim bool // says that the bytes need no change
}

// A part is so many values, one after another, within both an element and a Go value.
type part struct {
	*conversion
	name         string // is that of the field, if it is one
	fromAt, toAt int
	count        int
}

// target returns what the elements of a file become within t, and the shape that they have
// there. A string takes the innermost array.
func target(from DType, t reflect.Type) (shape []int, element reflect.Type) {
	shape, element = layout.Peel(t)
	if _, _, isString := from.characters(); isString && len(shape) > 0 {
		return shape[:len(shape)-1], reflect.ArrayOf(shape[len(shape)-1], element)
	}
	return shape, element
}

// newConversion returns an error if no element of that type could be a t. t is from target.
func newConversion(from DType, t reflect.Type) (c *conversion, err error) {
	c = &conversion{from: from, goType: t}
	c.to, _ = parseType(Descr(t))
	c.to.Size = int(t.Size())
	each, length, isString := from.characters()
	switch {
	case isString:
		// Any other element would take the codes of the characters for numbers, or for another encoding.
		if t.Kind() == reflect.Array && t.Len() >= length {
			if to, _ := parseType(Descr(t.Elem())); to.Size == each.Size && (to.Kind == 'i' || to.Kind == 'u') {
				each.Kind = to.Kind
				inner := &conversion{from: each, to: to, goType: t.Elem(), verbatim: !each.Swapped}
				c.parts, c.verbatim = []part{{conversion: inner, count: length}}, inner.verbatim && t.Len() == length
				return c, nil
			}
		}
		return nil, fmt.Errorf("it holds %v, which is no %v; use [%d]%s", from, t, length, map[int]string{1: "byte", 4: "rune"}[each.Size])
	case from.Kind == kindRecord && t.Kind() == reflect.Struct:
		return c, c.matchFields()
	case from.Kind == kindRecord:
		return nil, fmt.Errorf("it holds records, not %v; use a struct with some of the fields %s", t, from.fieldNames())
	case !from.readable():
		return nil, fmt.Errorf("it holds %v, for which Go has no type; if its values may be rounded, save it again after NumPy's astype(%s)",
			from, map[bool]string{false: "float", true: "complex"}[from.Kind == 'c'])
	case t.Kind() == reflect.Struct:
		return nil, fmt.Errorf("it holds %v, not records; use a number in place of %v", from, t)
	case from.isTime():
		return c, c.matchTime()
	}
	c.verbatim = from.Kind == c.to.Kind && from.Size == c.to.Size && !from.Swapped
	return c, nil
}

var nanoseconds = map[string]time.Duration{
	"W": 7 * 24 * time.Hour, "D": 24 * time.Hour, "h": time.Hour, "m": time.Minute, "s": time.Second,
	"ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond,
}

// matchTime has a date or a duration become the count of its units, or a time.Duration.
func (c *conversion) matchTime() error {
	if c.goType != reflect.TypeFor[time.Duration]() {
		if c.to.Kind != 'i' {
			return fmt.Errorf("it holds %v, which is no %v; use int64, for the count of its units", c.from, c.goType)
		}
		c.verbatim = c.to.Size == 8 && !c.from.Swapped
		return nil
	}
	unit := strings.TrimLeft(c.from.Unit, "0123456789")
	multiple, err := strconv.ParseUint(strings.TrimSuffix(c.from.Unit, unit), 10, 64)
	if unit == c.from.Unit {
		multiple, err = 1, nil
	}
	var overflow uint64
	if overflow, c.scale = bits.Mul64(multiple, uint64(nanoseconds[unit])); c.from.Kind == kindDate || c.scale == 0 || overflow != 0 || err != nil {
		return fmt.Errorf("it holds %v, which is no duration in a unit from weeks to nanoseconds; use int64 in place of time.Duration, for the count of its units", c.from)
	}
	return nil
}

func (d DType) fieldNames() string {
	const most = 20
	var names []string
	for _, f := range d.Fields[:min(len(d.Fields), most)] {
		names = append(names, strconv.Quote(f.Name))
	}
	if len(d.Fields) > most {
		names = append(names, "...")
	}
	return strings.Join(names, ", ")
}

// matchFields finds each field of the struct in the record. The record may have others.
func (c *conversion) matchFields() error {
	fields, err := fieldsOf(c.goType)
	if err != nil {
		return err
	}
	c.verbatim = c.from.Size == c.to.Size && len(c.from.Fields) == len(fields)
	takers := map[string]string{}
	for _, f := range fields {
		source, err := c.findField(f)
		if err != nil {
			return err
		}
		if other, taken := takers[source.Name]; taken {
			return fmt.Errorf("both %s and %s of %v would be its field %q; rename one, or give it another tag", other, f.Name, c.goType, source.Name)
		}
		takers[source.Name] = f.Name
		shape, element := target(source.Type, f.Type)
		if !slices.Equal(shape, source.Shape) {
			return fmt.Errorf("field %q has the shape %v, and %v has %v; make the Go arrays agree with it", source.Name, source.Shape, f.Type, shape)
		}
		inner, err := newConversion(source.Type, element)
		if err != nil {
			return fmt.Errorf("field %q: %w", source.Name, err)
		}
		if f.Type.Size() > 0 {
			c.parts = append(c.parts, part{inner, source.Name, source.Offset, int(f.Offset), int(f.Type.Size() / element.Size())})
		}
		c.verbatim = c.verbatim && inner.verbatim && source.Offset == int(f.Offset)
	}
	return nil
}

// findField prefers the very name. Without a tag, it then ignores case and underscores, so
// that PosX finds pos_x.
func (c *conversion) findField(f goField) (Field, error) {
	var alike []Field
	for _, source := range c.from.Fields {
		if source.Name == f.name {
			return source, nil
		}
		if f.Tag.Get("npy") == "" && layout.NamesAlike(source.Name, f.name) {
			alike = append(alike, source)
		}
	}
	switch {
	case len(alike) == 0 && f.Anonymous:
		return Field{}, fmt.Errorf("its records have no record within them for the embedded %v; list its fields in %v itself", f.Type, c.goType)
	case len(alike) == 0:
		return Field{}, fmt.Errorf("its records have no field for %v.%s; give that a tag such as `npy:\"name\"`, with one of %s", c.goType, f.Name, c.from.fieldNames())
	case len(alike) == 1:
		return alike[0], nil
	}
	return Field{}, fmt.Errorf("%v.%s could be its field %q or %q; choose with a tag such as `npy:%[4]q`", c.goType, f.Name, alike[0].Name, alike[1].Name)
}

// A misfit is a value that its conversion would change.
type misfit struct {
	index int // is among the elements that were being converted
	path  string
	value number
	*conversion
}

// describe says what is wrong with the element at that index of the array.
func (m *misfit) describe(index []int) error {
	if m.from.isTime() && m.value == integer(math.MinInt64) {
		return fmt.Errorf("element %v%s is NaT, which %v cannot hold unchanged; use int64, in which it is the least value", index, m.path, m.goType)
	}
	return fmt.Errorf("element %v%s is the %v %v, which %v cannot hold unchanged; use a type that can, or round it first with NumPy's astype",
		index, m.path, m.from, m.value, m.goType)
}

// run converts n elements that lie one after another in src. In dst they are stride bytes apart.
func (c *conversion) run(dst []byte, stride int, src []byte, n int) *misfit {
	size := c.from.Size
	if c.verbatim && stride == size {
		copy(dst[:n*size], src)
		return nil
	}
	for i := range n {
		to, from := dst[i*stride:], src[i*size:]
		switch {
		case c.verbatim:
			copy(to[:size], from)
		case c.to.Kind != 0:
			if v, exact := c.convertNumber(to, from); !exact {
				return &misfit{index: i, value: v, conversion: c}
			}
		default:
			if m := c.convertParts(to, from); m != nil {
				m.index = i
				return m
			}
		}
	}
	return nil
}

func (c *conversion) convertParts(dst, src []byte) *misfit {
	for _, p := range c.parts {
		if m := p.run(dst[p.toAt:], p.to.Size, src[p.fromAt:], p.count); m != nil {
			if p.name != "" {
				m.path = fmt.Sprintf("[%q]%s", p.name, m.path)
			}
			return m
		}
	}
	return nil
}

func (c *conversion) convertNumber(dst, src []byte) (v number, exact bool) {
	v = readNumber(&c.from, src)
	if c.scale == 0 {
		return v, writeNumber(&c.to, dst, v)
	}
	// NumPy's "not a time" is the least int64, and is no duration.
	scaled := v
	overflow, magnitude := bits.Mul64(v.magnitude, c.scale)
	scaled.magnitude = magnitude
	return v, writeNumber(&c.to, dst, scaled) && overflow == 0 && magnitude <= math.MaxInt64
}
