package sim

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/tenure/tenure/internal/layout"
)

// A Space describes an action, an observation or an info, or a field of one. The Go
// type gives most of it. An [Env] that is also [Spaced] adds what a type cannot say.
//
// Low, High and Choices each have no entry, one for all the elements, or one for each.
// They describe: a batch does not check actions or observations against them.
type Space struct {
	// Name is that of a field: its tag, as in `sim:"pixels"`, or else its Go name.
	Name string

	// Shape arranges the elements, in row-major order. By default it is the size, and
	// then the lengths of the Go arrays in the type. A single struct, array or choice
	// has no dimension for its size of one.
	Shape []int

	// Low and High are inclusive bounds, and may be infinite. Without them, an element
	// may have any value of its type.
	Low, High []float64

	// Choices makes integers discrete: each is from zero up to, but not including, this.
	Choices []int

	// Fields are those of a struct. An environment may list only the ones that it has
	// something to say about, by Name. A batch lists all but the blank ones, in order.
	Fields []Space

	// The batch fills in the rest. Kind and Size, in bytes, are those of one element,
	// and Offset is where a field begins in its struct.
	Kind         reflect.Kind
	Offset, Size int
}

// Spaced is an optional interface of an [Env]. Every environment of a batch must
// return the same.
type Spaced interface {
	Spaces() (action, observation Space)
}

// Spaces describes one environment's action, observation and info. The Kind of info is
// [reflect.Invalid] if there is no [DefineInfo]. The caller must not change them.
func (b *Batch[A, O]) Spaces() (action, observation, info Space) {
	if b == nil {
		return action, observation, info
	}
	return b.spaces.action, b.spaces.observation, b.spaces.info
}

// A description is what an environment says of itself when it is made.
type description struct {
	Sizes               sizes
	Action, Observation Space
}

// match returns an error unless d is the same as that of another environment.
func (d *description) match(other *description, index int) error {
	switch size := d.Sizes; {
	case size.Action != other.Sizes.Action || size.Observation != other.Sizes.Observation || size.Action < 0 || size.Observation < 0:
		return fmt.Errorf("its Sizes are %d and %d; they must be zero or more, and those of environment %d, %d and %d",
			size.Action, size.Observation, index, other.Sizes.Action, other.Sizes.Observation)
	case !d.Action.same(other.Action) || !d.Observation.same(other.Observation):
		return fmt.Errorf("its Spaces are not those of environment %d; give every environment of a batch the same", index)
	}
	return nil
}

// same compares what an environment can say. It leaves a NaN for complete to refuse.
func (s Space) same(other Space) bool {
	return s.Name == other.Name && slices.Equal(s.Shape, other.Shape) && slices.Equal(s.Choices, other.Choices) &&
		slices.Compare(s.Low, other.Low) == 0 && slices.Compare(s.High, other.High) == 0 &&
		slices.EqualFunc(s.Fields, other.Fields, Space.same)
}

// spaces are a batch's complete ones.
type spaces struct{ action, observation, info Space }

// completeSpaces joins a description to the types. info may be nil.
func completeSpaces[A, O any](d *description, info reflect.Type) (all spaces, err error) {
	whole := func(what string, said Space, t reflect.Type, size int) Space {
		shape := []int{size}
		if size == 1 && (t.Kind() == reflect.Struct || t.Kind() == reflect.Array || len(said.Choices) > 0 || what == "info") {
			shape = nil
		}
		s, fault := said.complete(t, shape)
		if fault != nil && err == nil {
			err = fmt.Errorf("its %s space: %w", what, fault)
		}
		return s
	}
	all.action = whole("action", d.Action, reflect.TypeFor[A](), d.Sizes.Action)
	all.observation = whole("observation", d.Observation, reflect.TypeFor[O](), d.Sizes.Observation)
	if info != nil {
		all.info = whole("info", Space{}, info, 1)
	}
	return all, err
}

// complete returns s with all that follows from its being values of type t in that shape.
func (s Space) complete(t reflect.Type, shape []int) (_ Space, err error) {
	inner, t := layout.Peel(t)
	shape = append(shape, inner...)
	count := elements(shape)
	if len(s.Shape) > 0 {
		if elements(s.Shape) != count {
			return s, fmt.Errorf("the Shape is %v; its lengths must multiply to the %.0f elements that there are", s.Shape, count)
		}
		shape = slices.Clone(s.Shape)
	}
	whole := Space{
		Name: s.Name, Shape: shape, Low: slices.Clone(s.Low), High: slices.Clone(s.High), Choices: slices.Clone(s.Choices),
		Kind: t.Kind(), Size: int(t.Size()),
	}
	if err := s.checkValues(t, int(count)); err != nil {
		return s, err
	}
	if t.Kind() == reflect.Struct {
		whole.Fields, err = s.completeFields(t)
	} else if len(s.Fields) > 0 {
		err = fmt.Errorf("it has Fields, but %v is not a struct; leave them out", t)
	}
	return whole, err
}

// elements multiplies the lengths of a shape, without overflow. It is NaN if one is negative.
func elements(shape []int) float64 {
	count := 1.0
	for _, n := range shape {
		if n < 0 {
			return math.NaN()
		}
		count *= float64(n)
	}
	return count
}

func (s Space) completeFields(t reflect.Type) (fields []Space, _ error) {
	said := map[string]Space{}
	for _, field := range s.Fields {
		if _, twice := said[field.Name]; twice {
			return nil, fmt.Errorf("the field %q is described twice; join the two", field.Name)
		}
		said[field.Name] = field
	}
	var names []string
	for i := range t.NumField() {
		f := t.Field(i)
		if f.Name == "_" {
			continue
		}
		name := cmp.Or(f.Tag.Get("sim"), f.Name)
		if slices.Contains(names, name) {
			return nil, fmt.Errorf("two fields of %v are named %q; change a tag", t, name)
		}
		field, err := said[name].complete(f.Type, nil)
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", name, err)
		}
		field.Name, field.Offset = name, int(f.Offset)
		fields, names = append(fields, field), append(names, name)
	}
	for _, field := range s.Fields {
		if !slices.Contains(names, field.Name) {
			return nil, fmt.Errorf("%v has no field %q; use one of %q", t, field.Name, names)
		}
	}
	return fields, nil
}

// checkValues checks the bounds and choices of count elements of type t.
func (s Space) checkValues(t reflect.Type, count int) error {
	bounds := max(len(s.Low), len(s.High))
	least, most, integer := extremes(t)
	for _, n := range []int{len(s.Low), len(s.High), len(s.Choices)} {
		if n > 1 && n != count {
			return fmt.Errorf("Low, High or Choices has %d entries; give one for all the elements, or one for each of the %d", n, count) //nolint:staticcheck // the name of a field
		}
	}
	switch {
	case bounds > 0 && len(s.Choices) > 0:
		return errors.New("it has both bounds and Choices; give one or the other")
	case len(s.Choices) > 0 && !integer:
		return fmt.Errorf("it has Choices, but %v is not an integer; change the type, or describe its Fields", t)
	case bounds > 0 && least == most:
		return fmt.Errorf("it has bounds, but %v is not a real number; change the type, or describe its Fields", t)
	}
	for _, n := range s.Choices {
		if n < 1 || float64(n-1) > most {
			return fmt.Errorf("it has %d Choices; there must be one or more, and no more than %v can number", n, t)
		}
	}
	fits := func(x float64) bool { return math.IsInf(x, 0) || least <= x && x <= most }
	for i := range bounds {
		if low, high := entry(s.Low, i, math.Inf(-1)), entry(s.High, i, math.Inf(1)); !fits(low) || !fits(high) || low > high {
			return fmt.Errorf("element %d is from %v to %v; Low must not be above High, and each must be infinite or fit in %v", i, low, high, t)
		}
	}
	return nil
}

// entry returns the bound of element i.
func entry(bounds []float64, i int, none float64) float64 {
	if len(bounds) == 0 {
		return none
	}
	return bounds[i%len(bounds)]
}

// extremes returns the range of a real number's type, and two zeros for any other.
func extremes(t reflect.Type) (least, most float64, integer bool) {
	switch zero := reflect.Zero(t); {
	case zero.CanInt():
		return -math.Ldexp(1, t.Bits()-1), math.Ldexp(1, t.Bits()-1) - 1, true
	case zero.CanUint():
		return 0, math.Ldexp(1, t.Bits()) - 1, true
	case t.Kind() == reflect.Float32:
		return -math.MaxFloat32, math.MaxFloat32, false
	case t.Kind() == reflect.Float64:
		return -math.MaxFloat64, math.MaxFloat64, false
	}
	return 0, 0, false
}
