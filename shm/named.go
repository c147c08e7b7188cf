package shm

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/lifecycle"
)

// segmentName returns a name without the slashes that it may start with.
func segmentName(name string) (string, error) {
	name = strings.TrimLeft(name, "/") // as shm_open does
	if name == "" || name == "." || name == ".." || len(name) > 255 || strings.ContainsAny(name, "/\x00") {
		return "", fmt.Errorf(`%q is not a segment name; use 1 to 255 bytes with "/" only at the start`, name)
	}
	return name, nil
}

// CreateNamed makes a zeroed array that other processes of the same user open by
// name: with [OpenNamed], C's shm_open (OpenFileMapping on Windows) or Python's
// SharedMemory. The segment holds only the elements, so they must know the type and
// shape. If the name exists, the error matches [io/fs.ErrExist]. On macOS only
// OpenNamed can open a name of over 30 bytes.
//
// OpenNamed finds the name once the array is ready. Closing the array, which belongs
// to s, removes the name if it still means this segment. If the process is killed
// the name stays, except on Windows: see [RemoveStale].
func CreateNamed[T any](s *lifecycle.Scope, name string, shape Shape, opts ...Option) (*Array[T], error) {
	c := newConfig(strings.TrimPrefix(name, "/"), opts)
	a := &Array[T]{name: c.label}
	name, nameErr := segmentName(name)
	size, err := a.setShape(shape)
	if err := cmp.Or(nameErr, err, c.validate(true)); err != nil {
		return nil, a.fail("create", err)
	}
	const remedy = "use OpenNamed or another name, or on Linux and macOS RemoveStale if its owner was killed"
	var n segment.Name
	return a.orNil(a.acquire(s, &c, source{
		cost:   lifecycle.Usage{Bytes: int64(size), FDs: segment.CreatorFDs - 1},
		claims: n.Claims,
		open:   func(g *segment.Segment) (int, error) { return 0, ifTaken(n.Create(g, name, size, c.sparse), remedy) },
		finish: func(g *segment.Segment) error { return a.fail("create", ifTaken(n.Publish(g), remedy)) },
		leave:  n.Remove,
	}))
}

// OpenNamed maps a segment that [CreateNamed], C or Python has made. Its size
// must be that of the shape, or that rounded up to a page. The array belongs to
// s, and closing it never removes the name.
func OpenNamed[T any](s *lifecycle.Scope, name string, shape Shape, opts ...Option) (*Array[T], error) {
	c := newConfig(strings.TrimPrefix(name, "/"), opts)
	a := &Array[T]{name: c.label}
	name, nameErr := segmentName(name)
	size, err := a.setShape(shape)
	if err := cmp.Or(nameErr, err, c.validate(false)); err != nil {
		return nil, a.fail("open", err)
	}
	return a.orNil(a.acquire(s, &c, source{
		cost: lifecycle.Usage{Bytes: int64(size), FDs: segment.OpenerFDs - 1},
		open: func(g *segment.Segment) (int, error) {
			return 0, g.OpenNamed(name, size, func(have int64) error { return a.mapWhole(g, have, size) })
		},
	}))
}

// StaleNames lists the names that start with prefix, and that [CreateNamed] made
// in a process that has since died. It never lists a segment whose creator lives,
// one made by other software, or one that this user cannot write.
func StaleNames(prefix string) ([]string, error) {
	return segment.StaleNames(strings.TrimPrefix(prefix, "/"))
}

// RemoveStale removes what [StaleNames] would list, and returns those names.
// Processes that have them mapped keep their memory.
func RemoveStale(prefix string) ([]string, error) {
	return segment.RemoveStale(strings.TrimPrefix(prefix, "/"))
}
