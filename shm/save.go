package shm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"time"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/npy"
	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/wait"
)

// Save writes the array to an .npy file at exactly path, as [CreateFile] would, and waits until
// that is on disk. It is a checkpoint: after an error, a kill or a power cut, the file is the
// old one or the new one, whole. Nothing may write the array meanwhile, if the elements are to
// be those of one moment.
//
// A file that is replaced keeps its permissions, and a symbolic link is followed. Whoever has
// the old file mapped keeps the old elements, so an array cannot be saved over its own file.
// Windows replaces no file that is open or mapped: after about two seconds that is an error, and the old file stays.
func (a *Array[T]) Save(path string) error {
	if err := a.checkMade("save"); err != nil {
		return err
	}
	header, err := npy.Encode(reflect.TypeFor[T](), a.shape)
	if err == nil && strings.EqualFold(filepath.Ext(path), ".npz") {
		err = errors.New("that is the name of an archive, whose other arrays would be lost; save to an .npy file")
	}
	if err == nil {
		err = a.ref().Use(func(b *segment.Block) error { return save(b, header, path) })
	}
	return errs.Op("save", path, err)
}

func save(b *segment.Block, header []byte, path string) (err error) {
	if path, err = followLinks(path); err != nil {
		return err
	}
	old, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !old.Mode().IsRegular():
		return errors.New("it is a folder, pipe or device; name a regular file")
	case b.Segment.FD >= 0 && sys.SameFile(path, b.Segment.FD):
		return errors.New("that is the array's own file, which its later writes would no longer reach; use Flush, or another path")
	}

	var perm uint32 = 0o666
	if old != nil {
		perm = 0o600 // Until it has the old file's permissions, the new one is nobody else's to read.
	}
	d, err := sys.NewDraft(path, perm)
	if err != nil {
		return err
	}
	defer func() { err = multierr.Combine(err, d.Discard(), sys.Close(d.FD)) }()
	if old != nil {
		_ = d.TakePermissions(path, old) // Some file systems have no permissions.
	}
	if err := sys.WriteAt(d.FD, header, 0); err != nil {
		return err
	}
	if err := sys.WriteAt(d.FD, b.Mem, int64(len(header))); errors.Is(err, syscall.EFAULT) {
		return fmt.Errorf("%w; the array's own file has been cut short, or its memory has run out", err)
	} else if err != nil {
		return err
	}
	if err := sys.Fsync(d.FD); err != nil {
		return err
	}
	// On Windows another Save, a Load or a virus scanner may have the old file open for a moment.
	const patience = 2 * time.Second
	wait.Poll(patience, func() bool {
		err = d.Replace(path)
		return !errors.Is(err, sys.ErrInUse)
	})
	return err
}

// followLinks returns the file that path means, which need not exist yet.
func followLinks(path string) (string, error) {
	const most = 40 // as in the kernel
	for range most {
		target, err := os.Readlink(path)
		if err != nil {
			return path, nil //nolint:nilerr // It is no link, and using it will tell of anything worse.
		}
		if !filepath.IsAbs(target) {
			dir, _ := filepath.Split(path) // Cleaning would be wrong for a ".." after a link.
			target = dir + target
		}
		path = target
	}
	return "", syscall.ELOOP
}
