//go:build darwin || (linux && tenure_posix)

package sys

import (
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// macOS can neither list its shared memory nor lock it. So each name that is made here has a record: a
// file in a folder of the user's own, which holds the name, and which the creator has claimed for life.
// Only the holder of that claim makes or removes the name. The sticky bit marks the memory as made here.

const (
	// CreatorFDs is how many descriptors the creator of a name holds: those of the memory and of the record.
	CreatorFDs = 2
	// OpenerFDs is how many another process keeps once it has mapped the memory.
	OpenerFDs = 1

	mostNameBytes = 31 // This is PSHMNAMLEN, and counts the slash.
	namedPerm     = unix.S_ISVTX | 0o600
)

// digest suits a file system that ignores case.
func digest(name string) string {
	sum := sha256.Sum256([]byte(name))
	return base32.StdEncoding.EncodeToString(sum[:20])
}

// kernelName is what C and Python give to shm_open. For a name that is too long for them, it is a digest.
func kernelName(name string) string {
	if len(name) < mostNameBytes {
		return "/" + name
	}
	return ("/~" + digest(name))[:mostNameBytes]
}

// recordFolder does not follow TMPDIR, which two processes may not agree on, and is not in /tmp, from
// which macOS removes files after three days.
func recordFolder() string { return "/var/tmp/tenure-names-" + strconv.Itoa(os.Geteuid()) + "/" }

func recordOf(name string) string { return recordFolder() + digest(name) }

// checkRecordFolder refuses a folder that another user has made, or could change.
func checkRecordFolder() error {
	var st unix.Stat_t
	dir := strings.TrimSuffix(recordFolder(), "/")
	if err := unix.Lstat(dir, &st); err != nil {
		return &fs.PathError{Op: "lstat", Path: dir, Err: err}
	}
	if typeOf(&st) != unix.S_IFDIR || int(st.Uid) != os.Geteuid() || st.Mode&0o022 != 0 {
		return fmt.Errorf("%w: %s, where names are recorded, is not a folder of this user's alone; remove it", fs.ErrPermission, dir)
	}
	return nil
}

// CreateNamed makes size bytes of zeroed shared memory under a name. The caller closes fd, and gives claim to RemoveNamed.
func CreateNamed(name string, size int) (fd, claim int, err error) {
	claim, inherited, err := claimName(name)
	if err != nil {
		return -1, -1, err
	}
	if err = WriteAt(claim, []byte(name), 0); err == nil {
		fd, err = newFD("shm_open", func() (int, error) { return shmOpen(kernelName(name), os.O_RDWR|os.O_CREATE|os.O_EXCL, namedPerm) })
	}
	if err != nil {
		if !inherited { // Otherwise it may be the record of a stale name, which must still be listed.
			err = errors.Join(err, RemoveOpen(recordOf(name), claim))
		}
		return -1, -1, errors.Join(err, Close(claim))
	}
	if err := setSize(fd, size); err != nil {
		return -1, -1, errors.Join(err, Close(fd), RemoveNamed(name, claim))
	}
	return fd, claim, nil
}

// claimName returns the claimed record of a name, and whether a dead creator had left that.
func claimName(name string) (claim int, inherited bool, err error) {
	if err := os.Mkdir(recordFolder(), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return -1, false, err
	}
	if err := checkRecordFolder(); err != nil {
		return -1, false, err
	}
	for { // It goes round again only if the last holder has removed the record meanwhile.
		if claim, err = Open(recordOf(name), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
			return -1, false, err
		}
		if err = Claim(claim); errors.Is(err, unix.EAGAIN) {
			err = os.NewSyscallError("shm_open", unix.EEXIST)
		} else if err == nil && SameFile(recordOf(name), claim) {
			return claim, nameIn(claim) == name, nil
		}
		if err := errors.Join(err, Close(claim)); err != nil {
			return -1, false, err
		}
	}
}

// nameIn returns what a record holds. That is nothing until its creator has claimed it, so a sweep never
// takes one from under its creator.
func nameIn(record int) string {
	var text [256]byte
	n, _ := unix.Pread(record, text[:], 0) // A record that cannot be read is nobody's.
	return string(text[:max(n, 0)])
}

// isMarked reports whether a name means memory that CreateNamed has made.
func isMarked(name string) (bool, error) {
	fd, err := shmOpen(kernelName(name), os.O_RDWR, 0)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES) {
		return false, nil
	} else if err != nil {
		return false, os.NewSyscallError("shm_open", err)
	}
	defer unix.Close(fd) //nolint:errcheck // Nothing has been written through it.
	var st unix.Stat_t
	err = unix.Fstat(fd, &st)
	return st.Mode&unix.S_ISVTX != 0, os.NewSyscallError("fstat", err)
}

// RemoveNamed removes a name from CreateNamed, unless other software has made it anew, and closes its claim.
func RemoveNamed(name string, claim int) error {
	// For want of a descriptor there may be no telling, and then it is all but sure to be ours.
	marked, err := isMarked(name)
	return errors.Join(removeClaimed(name, claim, marked || err != nil), Close(claim))
}

func removeClaimed(name string, claim int, hasMemory bool) (err error) {
	if hasMemory {
		if err = shmUnlink(kernelName(name)); errors.Is(err, unix.ENOENT) {
			err = nil
		}
		err = released("shm_unlink", err)
	}
	return errors.Join(err, RemoveOpen(recordOf(name), claim))
}

// OpenNamed opens the memory that has a name, which the caller expects to have want bytes, and returns its size.
// Even on error, fd is the caller's to close unless it is negative.
func OpenNamed(name string, flag, want int) (fd int, size int64, err error) {
	if fd, err = newFD("shm_open", func() (int, error) { return shmOpen(kernelName(name), flag, 0) }); err != nil {
		return -1, 0, err
	}
	st, err := Fstat(fd)
	if err == nil && st.Sticky && st.Size == 0 && want > 0 {
		err = fmt.Errorf("%w: its creator has yet to give it a size, or has made it empty", unix.ENOENT)
	}
	return fd, st.Size, err
}

// StaleNames lists the names with a prefix whose creators have died, and removes them if asked to.
func StaleNames(prefix string, remove bool) (names []string, errs error) {
	if err := checkRecordFolder(); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	check := isStale
	if remove {
		check = removeIfStale
	}
	entries, errs := os.ReadDir(recordFolder())
	for _, e := range entries {
		path := recordFolder() + e.Name()
		record, err := Open(path, os.O_RDWR, 0)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		name, stale := "", false
		if err == nil {
			if name = nameIn(record); recordOf(name) == path && strings.HasPrefix(name, prefix) {
				stale, err = check(name, record)
			}
			err = errors.Join(err, Close(record))
		}
		if err != nil {
			errs = errors.Join(errs, &fs.PathError{Op: "check", Path: path, Err: err})
		} else if stale {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, errs
}

func isStale(name string, record int) (bool, error) {
	if claimed, err := IsClaimed(record); claimed || err != nil {
		return false, err
	}
	marked, err := isMarked(name)
	// A creator that has just closed its array has removed this record, and the name may have a new one.
	return marked && SameFile(recordOf(name), record), err
}

func removeIfStale(name string, record int) (bool, error) {
	if err := Claim(record); errors.Is(err, unix.EAGAIN) {
		return false, nil
	} else if err != nil || !SameFile(recordOf(name), record) {
		return false, err
	}
	marked, err := isMarked(name)
	if err != nil {
		return false, err
	}
	return marked, removeClaimed(name, record, marked)
}
