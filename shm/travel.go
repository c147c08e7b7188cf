package shm

import (
	"reflect"

	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/lifecycle"
)

// traveller is an Array of any type, as package worker passes it.
type traveller interface {
	inspect() (*segment.Block, []int)
	overlay(s *lifecycle.Scope, g *segment.Segment, offset int, shape []int) error
}

func init() {
	segment.Inspect = func(v any) (*segment.Block, []int, bool) {
		// A struct that embeds an Array has these methods too.
		if t := reflect.TypeOf(v); t.Kind() != reflect.Pointer || t.Elem().PkgPath() != reflect.TypeFor[Shape]().PkgPath() {
			return nil, nil, false
		}
		a, ok := v.(traveller)
		if !ok {
			return nil, nil, false
		}
		b, shape := a.inspect()
		return b, shape, true
	}
	segment.Overlay = func(v, scope any, g *segment.Segment, offset int, shape []int) error {
		return v.(traveller).overlay(scope.(*lifecycle.Scope), g, offset, shape)
	}
}

func (a *Array[T]) inspect() (*segment.Block, []int) {
	if a == nil {
		return nil, nil
	}
	return &a.block, a.shape
}

func (a *Array[T]) overlay(s *lifecycle.Scope, g *segment.Segment, offset int, shape []int) (err error) {
	a.name, a.shape, a.home = "argument", shape, inStore
	a.place(g, offset)
	a.block.Ref, err = lifecycle.Own(s, a.name, &a.block, func(b *segment.Block) error {
		b.Closed.Store(true)
		return nil
	})
	return err
}
