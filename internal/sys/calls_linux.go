package sys

import "golang.org/x/sys/unix"

// These are what Linux and macOS both have, under other names. Both of Linux's back ends use them.

const (
	// HasSyntheticFiles says that some regular files, as in /proc, claim to be empty and are not.
	HasSyntheticFiles = true

	largeFile              = unix.O_LARGEFILE
	setOwnLock, getOwnLock = unix.F_OFD_SETLK, unix.F_OFD_GETLK
	touchedBits            = 1 // These are set in the answer of mincore for a page that takes memory.
	mincoreCall            = unix.SYS_MINCORE
	renameIfNewCall        = "renameat2"
)

func renameIfNew(from, to string) error {
	return unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
}

func typeOf(st *unix.Stat_t) uint32 { return st.Mode & unix.S_IFMT }
