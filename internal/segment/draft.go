package segment

import (
	"os"
	"syscall"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/vm"
)

// A Draft is the file of a Segment, which gets its name only when it is finished. If the name is
// taken, the error of Begin or of Publish matches fs.ErrExist.
type Draft struct {
	Path string

	file      sys.Draft
	published bool
}

// Begin gives g a zeroed file, and maps it.
func (d *Draft) Begin(g *Segment, perm uint32, size int, sparse bool) (err error) {
	if _, err := os.Lstat(d.Path); err == nil { // spares reserving the space for nothing
		return syscall.EEXIST
	}
	d.file, err = sys.NewDraft(d.Path, perm)
	g.FD = d.file.FD
	if err != nil {
		return err
	}
	if err := vm.Extend(g.FD, 0, int64(size), sparse); err != nil {
		return err
	}
	return g.Map(size)
}

// Publish gives the file its name.
func (d *Draft) Publish(g *Segment) error {
	err := d.file.Publish(d.Path, g.Mem)
	d.published = err == nil
	return err
}

// Discard removes a file that has not been published. Its Segment must have been released.
func (d *Draft) Discard() error { return d.file.Discard() }
