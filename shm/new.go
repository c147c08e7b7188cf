package shm

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/layout"
	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/lifecycle"
)

// NewArray returns a zeroed array that belongs to s. Unless it is drawn from a
// store with [In], it holds one descriptor and one mapping. On error nothing is
// left.
func NewArray[T any](s *lifecycle.Scope, shape Shape, opts ...Option) (*Array[T], error) {
	return newArray[T](s, shape, newConfig("array", opts))
}

func newArray[T any](s *lifecycle.Scope, shape Shape, c config) (*Array[T], error) {
	a := &Array[T]{name: c.label}
	size, err := a.setShape(shape)
	if err := cmp.Or(err, c.refuseMember()); err != nil {
		return nil, a.fail("make", err)
	}
	if c.stored {
		return a.orNil(a.draw(s, &c, size))
	}
	if err := c.validate(true); err != nil {
		return nil, a.fail("make", err)
	}
	return a.orNil(a.acquire(s, &c, source{
		cost: lifecycle.Usage{Bytes: int64(size)},
		open: func(g *segment.Segment) (int, error) {
			if c.unreserved {
				return 0, g.CreateUnreserved(c.label, size)
			}
			return 0, g.CreateAnonymous(c.label, size, c.sparse)
		},
	}))
}

func (a *Array[T]) orNil(err error) (*Array[T], error) {
	if err != nil {
		return nil, err
	}
	return a, nil
}

// setShape checks the shape and the element type, and returns the size in bytes.
func (a *Array[T]) setShape(shape []int) (size int, err error) {
	t := reflect.TypeFor[T]()
	a.shape = slices.Clone(shape)
	_, size, err = layout.Extent(shape, t.Size())
	return size, multierr.Append(layout.PointerFree(t), err)
}

// place lays the array, whose shape is set, over part of g.
func (a *Array[T]) place(g *segment.Segment, offset int) { a.placeAt(g, offset, g.Mem[offset:]) }

// placeAt is place for a part of g that is reached at the start of mem.
func (a *Array[T]) placeAt(g *segment.Segment, offset int, mem []byte) {
	count, size, _ := layout.Extent(a.shape, reflect.TypeFor[T]().Size())
	a.block.Segment, a.block.Offset, a.block.Mem = g, offset, mem[:size]
	a.data = layout.Cast[T](a.block.Mem, count)
}

// A source is where an array gets a segment of its own.
type source struct {
	cost lifecycle.Usage // is what it takes beyond one descriptor and one mapping

	// open fills g in, sets the shape if that is not known yet, and returns
	// where the data starts. It may stop anywhere.
	open func(g *segment.Segment) (offset int, err error)
	// finish, if set, is the last step, once nothing else can fail.
	finish func(g *segment.Segment) error
	// leave, if set, runs before g is released.
	leave func(g *segment.Segment) error
	// discard, if set, runs after g is released. It has something to do only if finish has not succeeded.
	discard func() error
	// claims, if set, returns the descriptors that are held besides that of g.
	claims func() []int
}

func (a *Array[T]) acquire(s *lifecycle.Scope, c *config, src source) (err error) {
	b, g := &a.block, segment.New()
	g.Writable = !c.readOnly
	release := func(*segment.Block) (err error) {
		b.Closed.Store(true)
		if src.leave != nil {
			err = src.leave(g)
		}
		err = g.ReleaseAfter(err)
		if src.discard != nil {
			err = multierr.Append(err, src.discard())
		}
		return err
	}
	b.Ref, err = lifecycle.Acquire(s, c.label, func() (*segment.Block, error) {
		offset, err := src.open(g)
		if err != nil {
			return nil, multierr.Append(a.locate(c, err), release(b))
		}
		a.place(g, offset)
		return b, nil
	}, release, lifecycle.Cost(segmentCost(src.cost)))
	if err != nil {
		return err
	}
	g.Owner.Set(b.Ref)
	backing := g.Backing()
	if src.claims != nil {
		backing.FDs = append(backing.FDs, src.claims()...)
	}
	a.Handle().SetBacking(backing)
	if src.finish != nil {
		if err := a.ref().Use(func(*segment.Block) error { return src.finish(g) }); err != nil {
			return multierr.Append(err, a.Close())
		}
	}
	return nil
}

// locate adds the file's path to an error, where the entry's name does not say it.
func (a *Array[T]) locate(c *config, err error) error {
	if a.name == c.label {
		return err
	}
	return fmt.Errorf("%s: %w", a.name, err)
}

func segmentCost(u lifecycle.Usage) lifecycle.Usage {
	u.FDs, u.Mappings = u.FDs+1, 1
	return u
}
