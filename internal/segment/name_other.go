//go:build !linux || tenure_posix

package segment

import "github.com/tenure/tenure/internal/sys"

// These are how many descriptors a Segment with a name holds, in its creator and in any other process.
const CreatorFDs, OpenerFDs = sys.CreatorFDs, sys.OpenerFDs

// A Name is that of a Segment which this process makes.
type Name struct {
	text  string // It is empty until the name exists.
	claim int
}

// Create gives g zeroed memory under a name, and maps it. If the name is taken, the error matches fs.ErrExist.
func (n *Name) Create(g *Segment, name string, size int, sparse bool) (err error) {
	if err := admit(size, sparse); err != nil {
		return err
	}
	if g.FD, n.claim, err = sys.CreateNamed(name, size); err != nil {
		return err
	}
	n.text = name
	return g.Map(size)
}

// Publish has nothing to do, since these systems cannot name memory after it is made.
func (n *Name) Publish(*Segment) error { return nil }

// Claims returns the descriptors that n holds besides its Segment's.
func (n *Name) Claims() []int { return []int{n.claim}[:CreatorFDs-1] }

// Remove undoes all or part of Create, before g is released. It spares a name that now means another segment.
func (n *Name) Remove(*Segment) error {
	if n.text == "" {
		return nil
	}
	return sys.RemoveNamed(n.text, n.claim)
}

// OpenNamed gives g the memory that has a name, and calls mapIt with its size, which should be want.
func (g *Segment) OpenNamed(name string, want int, mapIt func(size int64) error) (err error) {
	var size int64
	if g.FD, size, err = sys.OpenNamed(name, AccessFlag(g.Writable), want); err != nil {
		return g.explainRefusal(err)
	}
	if err := mapIt(size); err != nil || OpenerFDs > 0 {
		return err
	}
	return g.closeFile()
}

func (g *Segment) closeFile() error {
	fd := g.FD
	g.FD = -1
	return sys.Close(fd)
}

// StaleNames lists the names with a prefix whose creators have died.
func StaleNames(prefix string) ([]string, error) { return sys.StaleNames(prefix, false) }

// RemoveStale removes what StaleNames would list, and returns those names.
func RemoveStale(prefix string) ([]string, error) { return sys.StaleNames(prefix, true) }
