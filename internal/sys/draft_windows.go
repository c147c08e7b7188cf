package sys

import (
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sys/windows"
)

// NewDraft makes an empty file that can later be given the name path.
func NewDraft(path string, perm uint32) (Draft, error) { return newNamedDraft(path, fs.FileMode(perm)) }

// move goes by name. To do it by handle, that would need the right to delete, and would then shut
// out every program that opens the file without sharing that right, as Python and package os do.
func (d *Draft) move(path string, flags uint32) error {
	to, err := windows.UTF16PtrFromString(path)
	if err == nil {
		err = call("MoveFileEx", func() error { return windows.MoveFileEx(windows.StringToUTF16Ptr(d.temp), to, flags) })
	}
	if err == nil {
		d.temp = ""
	}
	return err
}

// Publish gives the file its name, in one step, unless that name exists.
func (d *Draft) Publish(path string, _ []byte) error { return d.move(path, 0) }

// TakePermissions gives the file the access list of the one at path.
func (d *Draft) TakePermissions(path string, _ fs.FileInfo) error {
	return call("SetNamedSecurityInfo", func() error {
		old, err := windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
		if err != nil {
			return err
		}
		list, _, listErr := old.DACL()
		control, _, controlErr := old.Control()
		if err := errors.Join(listErr, controlErr); err != nil {
			return err
		}
		var what windows.SECURITY_INFORMATION = windows.DACL_SECURITY_INFORMATION | windows.UNPROTECTED_DACL_SECURITY_INFORMATION
		if control&windows.SE_DACL_PROTECTED != 0 { // It inherits nothing from its folder.
			what = windows.DACL_SECURITY_INFORMATION | windows.PROTECTED_DACL_SECURITY_INFORMATION
		}
		return windows.SetNamedSecurityInfo(d.temp, windows.SE_FILE_OBJECT, what, nil, nil, list, nil)
	})
}

// Replace gives the file its name in one step, in place of any other file, and waits until
// that name is on disk. The caller has called Fsync.
func (d *Draft) Replace(path string) error {
	err := d.move(path, windows.MOVEFILE_REPLACE_EXISTING|windows.MOVEFILE_WRITE_THROUGH)
	if errors.Is(err, windows.ERROR_ACCESS_DENIED) || errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_USER_MAPPED_FILE) {
		return fmt.Errorf("%w; %w", err, ErrInUse)
	} else if err != nil {
		return err
	}
	return Fsync(d.FD) // The change of name is among the file's own metadata.
}
