package shm

import (
	"reflect"
	"slices"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/layout"
	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/lifecycle"
)

// An Option configures an array.
type Option interface{ apply(*config) }

type option func(*config)

func (f option) apply(c *config) { f(c) }

type config struct {
	label  string
	sparse bool
}

// Sparse takes no memory until it is written, for programs that size large and
// touch little. The price is that a shortage comes late, from the OOM killer.
func Sparse() Option { return option(func(c *config) { c.sparse = true }) }

// Label sets the array's name in paths and reports. The default is "array".
func Label(label string) Option { return option(func(c *config) { c.label = label }) }

// NewArray returns a zeroed array that belongs to s, and that holds one
// descriptor and one mapping. On error nothing is left.
func NewArray[T any](s *lifecycle.Scope, shape Shape, opts ...Option) (*Array[T], error) {
	c := config{label: "array"}
	for _, opt := range opts {
		if opt != nil {
			opt.apply(&c)
		}
	}
	a := &Array[T]{name: c.label, shape: slices.Clone(shape)}
	t := reflect.TypeFor[T]()
	count, size, err := layout.Extent(shape, t.Size())
	if err = multierr.Append(layout.PointerFree(t), err); err != nil {
		return nil, a.fail("make", err)
	}
	b := &a.block
	b.Segment = segment.New()
	b.Ref, err = lifecycle.Acquire(s, c.label, func() (*segment.Block, error) {
		if err := b.Segment.CreateAnonymous(c.label, size, c.sparse); err != nil {
			return nil, multierr.Append(err, b.Segment.Release())
		}
		b.Mem = b.Segment.Mem
		a.data = layout.Cast[T](b.Mem, count)
		return b, nil
	}, func(b *segment.Block) error {
		b.Closed.Store(true)
		return b.Segment.Release()
	}, lifecycle.Cost(lifecycle.Usage{FDs: 1, Mappings: 1, Bytes: int64(size)}))
	if err != nil {
		return nil, err
	}
	a.Handle().SetBacking(b.Segment.Backing())
	return a, nil
}
