//go:build linux || darwin

package sys

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// NewDraft makes an empty file that can later be given the name path.
func NewDraft(path string, perm uint32) (d Draft, err error) {
	if d.FD, err = openUnnamed(folderOf(path), fs.FileMode(perm)); !errors.Is(err, unix.EOPNOTSUPP) {
		return d, err
	}
	return newNamedDraft(path, fs.FileMode(perm)) // NFS and macOS, for two, have no unnamed files.
}

func (d *Draft) link(path string) error {
	return Call("link", func() error {
		if d.temp != "" {
			return unix.Link(d.temp, path)
		}
		return linkUnnamed(d.FD, path)
	})
}

func (d *Draft) rename(op, path string, rename func(from, to string) error) error {
	err := Call(op, func() error { return rename(d.temp, path) })
	if err == nil {
		d.temp = ""
	}
	return err
}

// lacks reports whether err is a file system's way of saying that it has no such call.
func lacks(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EPERM)
}

// Publish gives the file its name, in one step, unless that name exists. mem is the caller's
// shared and writable mapping of it, from its start, and may be empty.
func (d *Draft) Publish(path string, mem []byte) error {
	if d.temp == "" {
		return d.link(path)
	}
	if err := d.rename(renameIfNewCall, path, renameIfNew); !lacks(err) {
		return err
	}
	// NFS and older FUSE servers cannot rename without replacing.
	if err := d.link(path); err == nil {
		return d.moveTo(path, mem)
	} else if !lacks(err) {
		return err
	}
	// Object stores have no links either, and so nothing to settle a race between two creators.
	if _, err := os.Lstat(path); err == nil {
		return os.NewSyscallError("rename", unix.EEXIST)
	}
	return d.rename("rename", path, unix.Rename)
}

// moveTo has the descriptor and the mapping reach the file through its new link, and removes
// the old one. FUSE and NFS would keep an open name as a hidden file, and FUSE gives each
// name a cache of its own, so that no reader would see what is written.
func (d *Draft) moveTo(path string, mem []byte) error {
	fd, err := Open(path, os.O_RDWR, 0)
	if err == nil {
		if len(mem) > 0 {
			err = mapOver(mem, fd)
		}
		if err == nil {
			err = dupOver(fd, d.FD)
		}
		_ = unix.Close(fd) // Nothing has been written through it.
	}
	if err != nil {
		_ = unix.Unlink(path) // The first error is the one that matters.
		return err
	}
	_ = d.Discard() // The file is whole under its name, whatever becomes of the other.
	return nil
}

// TakePermissions gives the file the permissions of the one at path, which old describes.
func (d *Draft) TakePermissions(_ string, old fs.FileInfo) error {
	return Call("fchmod", func() error { return unix.Fchmod(d.FD, uint32(old.Mode().Perm())) })
}

// Replace gives the file its name in one step, in place of any other file, and waits until
// that name is on disk. The caller has called Fsync.
func (d *Draft) Replace(path string) error {
	dir, err := Open(folderOf(path), os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err == nil {
		defer unix.Close(dir) //nolint:errcheck // opened for reading
	} else if !errors.Is(err, unix.EACCES) { // A folder may be writable and yet not readable.
		return err
	}
	if d.temp == "" {
		temp := tempBeside(path)
		if err := d.link(temp); err != nil {
			return err
		}
		d.temp = temp
	}
	if err := d.rename("rename", path, unix.Rename); err != nil || dir < 0 {
		return err
	}
	if err := syncFolder(dir); !lacks(err) {
		return err
	}
	return nil
}
