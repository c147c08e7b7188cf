package shm

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"

	"github.com/tenure/tenure/internal/npy"
	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/vm"
	"github.com/tenure/tenure/lifecycle"
)

// CreateFile makes a zeroed array in a new .npy file, which NumPy can map while
// this process writes it: numpy.load(path, mmap_mode="r"). A struct is a record, whose
// fields have the names of their tags, as in `npy:"pos_x"`, or else their Go names. Those
// that are blank or have the tag "-" are padding. If T is a Go array, its lengths are the file's last axes.
//
// The file appears with its header and its space, or not at all, and it outlives
// the array, which belongs to s. If path exists, the error matches [fs.ErrExist].
func CreateFile[T any](s *lifecycle.Scope, path string, shape Shape, opts ...Option) (*Array[T], error) {
	c := newConfig(filepath.Base(path), opts)
	a := &Array[T]{name: path, home: inFile}
	size, err := a.setShape(shape)
	header, typeErr := npy.Encode(reflect.TypeFor[T](), shape)
	if err := cmp.Or(typeErr, err, c.validate(true)); err != nil {
		return nil, a.fail("create", err)
	}
	size += len(header)
	const remedy = "remove it first, or use OpenFile"
	d := segment.Draft{Path: path}
	return a.orNil(a.acquire(s, &c, source{
		cost: lifecycle.Usage{FileBytes: int64(size)},
		open: func(g *segment.Segment) (int, error) {
			if err := d.Begin(g, 0o666, size, c.sparse); err != nil {
				return 0, ifTaken(err, remedy)
			}
			if err := sys.WriteAt(g.FD, header, 0); err != nil {
				return 0, err
			}
			return len(header), sys.Fsync(g.FD) // or a power cut could leave the name without the header
		},
		finish:  func(g *segment.Segment) error { return a.fail("create", ifTaken(d.Publish(g), remedy)) },
		discard: d.Discard,
	}))
}

// ifTaken adds a remedy to an error that says that a name exists.
func ifTaken(err error, remedy string) error {
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%w; %s", err, remedy)
	}
	return err
}

// OpenFile maps the array in an .npy file of format version 1, 2 or 3. Writes go
// to the file, unless [ReadOnly] is given. The array belongs to s.
//
// Nothing is converted or copied. A file that is cut short, or holds another
// type, byte order or axis order, is refused, as is a header above 64 KiB. [Load]
// converts those that it can.
func OpenFile[T any](s *lifecycle.Scope, path string, opts ...Option) (*Array[T], error) {
	c := newConfig(filepath.Base(path), opts)
	a := &Array[T]{name: path, home: inFile}
	if err := c.validate(false); err != nil {
		return nil, a.fail("open", err)
	}
	return a.orNil(a.acquire(s, &c, source{
		open: func(g *segment.Segment) (int, error) {
			size, err := g.Open(path)
			if err == nil {
				err = g.Map(int(min(size, int64(sys.MaxSize))))
			}
			if err != nil {
				return 0, err
			}
			var h npy.Header
			if err := vm.Guard("read", "header", g.Mem, func() (err error) { h, err = npy.Parse(g.Mem); return err }); err != nil {
				return 0, err
			}
			plan, err := h.Plan(reflect.TypeFor[T](), int64(len(g.Mem)))
			if err != nil {
				return 0, err
			}
			a.shape = plan.Shape
			return h.Offset, plan.Mappable()
		},
		finish: func(g *segment.Segment) error {
			return a.Handle().SetCost(segmentCost(lifecycle.Usage{FileBytes: int64(len(g.Mem))}))
		},
	}))
}
