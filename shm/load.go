package shm

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"syscall"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/npy"
	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/internal/vm"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
)

// Load reads an .npy file or an .npz archive into a new row-major array, which belongs
// to s and has no tie to the file. The options are those of [NewArray], with [ReadOnly], and
// [Member] for an archive of several arrays. On error nothing is left.
//
// It converts whatever can become a T with no value changed: either byte order and axis
// order, float16, and any number that T holds exactly. Otherwise the error names the first element
// that would change. A date or a duration gives the count of its units as an integer, and a
// duration can also be a [time.Duration]. Records give structs, by the names of the
// fields; see [CreateFile]. A record may have fields that the struct lacks. Go arrays take the last
// axes, and strings: [8]byte for "S8", and [8]rune for "U8".
//
// A file that claims more than it could hold, or than memory or a limit of s allows, is refused before
// anything is allocated. Pickles are never read. Closing s ends a Load.
func Load[T any](s *lifecycle.Scope, path string, opts ...Option) (*Array[T], error) {
	c := newConfig(filepath.Base(path), opts)
	f, err := sys.OpenToRead(path)
	if err != nil {
		return nil, err
	}
	defer f.Close() //nolint:errcheck // opened for reading
	in := input{file: f}
	if err := in.examine(reflect.TypeFor[T](), c.member); err != nil {
		return nil, errs.Op("load", path, err)
	}

	readOnly := c.readOnly
	c.member, c.readOnly = "", readOnly && c.stored // A store refuses it.
	c.unreserved = sys.HasHugePages && !c.stored && in.direct() && in.plan.Bytes >= sys.HugePageSize
	a, err := newArray[T](s, in.plan.Shape, c)
	if err != nil {
		return nil, errs.Op("load", path, err)
	}
	in.owner = s
	err = a.Use(func([]T) error {
		if c.unreserved {
			in.unreserved = a.block.Segment
		}
		err := in.fill(a.block.Mem)
		if g := a.block.Segment; err == nil && readOnly {
			if g.Writable = false; len(g.Mem) > 0 {
				err = sys.Protect(g.Mem, sys.Read)
			}
		}
		return err
	})
	if err != nil {
		return nil, multierr.Append(errs.Op("load", path, err), a.Close())
	}
	return a, nil
}

// An input is a file that is being loaded.
type input struct {
	file   *os.File
	offset int64       // is where the data starts in an .npy file
	member *npy.Member // is set for an archive
	plan   *npy.Plan
	owner  *lifecycle.Scope

	unreserved *segment.Segment // is the array's, if that has no pages yet
}

// direct reports whether the data can be read straight into the array.
func (in *input) direct() bool { return in.member == nil && in.plan.Verbatim() }

// examine reads the header, and plans the conversion to t.
func (in *input) examine(t reflect.Type, member string) error {
	info, err := in.file.Stat()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return fmt.Errorf("%w; name a file inside it", syscall.EISDIR)
	case !info.Mode().IsRegular():
		return errors.New("it is a pipe, socket or device; copy it to a regular file first")
	}
	start, err := io.ReadAll(io.NewSectionReader(in.file, 0, npy.MaxHeader))
	if err != nil {
		return err
	}
	h, err := npy.Parse(start)
	switch {
	case errors.Is(err, npy.ErrArchive):
		return in.examineMember(t, member, info.Size())
	case err != nil:
		return err
	case member != "":
		return errors.New("it is an .npy file, which holds one array; leave out the option Member")
	}
	in.offset = int64(h.Offset)
	in.plan, err = h.Plan(t, info.Size())
	return err
}

func (in *input) examineMember(t reflect.Type, name string, size int64) (err error) {
	if in.member, err = npy.OpenMember(in.file, size, name); err != nil {
		return err
	}
	if in.plan, err = in.member.Plan(t, in.member.Size); err != nil {
		return fmt.Errorf("member %q: %w", in.member.Name, err)
	}
	if spare := in.member.Size - int64(in.member.Offset) - in.plan.Bytes; spare > 0 {
		return npy.Damaged(fmt.Errorf("%d bytes follow the array", spare))
	}
	return nil
}

func (in *input) fill(mem []byte) (err error) {
	switch {
	case in.member != nil:
		r := &watchedReader{in.member.Data, in.owner, npy.Damaged}
		err = in.plan.Read(mem, r)
		// The checksum comes with the end. If it is wrong, that is why a value did not fit.
		if _, damage := io.Copy(io.Discard, r); damage != nil {
			return damage
		}
	case in.direct():
		err = in.copyInto(mem)
	default:
		err = in.plan.Read(mem, in.reader(0))
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) && in.member == nil {
		return errors.New("the file was cut short while it was being read; load it again once it is written")
	}
	return err
}

// reader returns the data of an .npy file, from so many bytes into it.
func (in *input) reader(from int64) io.Reader {
	return &watchedReader{io.NewSectionReader(in.file, in.offset+from, in.plan.Bytes-from), in.owner, func(err error) error { return err }}
}

// copyInto reads straight into the array. Most of the cost is that of new pages, which several
// processors share well.
func (in *input) copyInto(mem []byte) error {
	const piece = sys.HugePageSize
	return wait.Each((len(mem)+piece-1)/piece, min(runtime.GOMAXPROCS(0), 8), func(i int) error {
		part := mem[i*piece : min((i+1)*piece, len(mem))]
		if g := in.unreserved; g != nil {
			if err := vm.ReserveHuge(g.FD, int64(i)*piece, part); err != nil {
				return err
			}
		}
		_, err := io.ReadFull(in.reader(int64(i)*piece), part)
		return err
	})
}

// A watchedReader fails once its owner is closing.
type watchedReader struct {
	io.Reader
	owner   *lifecycle.Scope
	explain func(error) error
}

func (r *watchedReader) Read(p []byte) (int, error) {
	if r.owner.Context().Err() != nil {
		return 0, unexported.ClosedError(r.owner)
	}
	n, err := r.Reader.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // a Reader returns it bare
		err = r.explain(err)
	}
	return n, err
}
