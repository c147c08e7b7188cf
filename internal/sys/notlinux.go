//go:build !linux || tenure_posix

package sys

// These are what only Linux can do. Each caller has another way, or does without.

// HasHugePages says that MapAligned and the hint Collapse exist.
const HasHugePages = false

// MapAligned needs Linux.
func MapAligned(int, int) ([]byte, error) { return nil, ErrUnsupported }

// MovePages needs Linux.
func MovePages([]byte) ([]byte, error) { return nil, ErrUnsupported }

// Punch needs Linux: neither macOS nor Windows takes back a part of shared memory.
func Punch(int, int64, int64) error { return ErrUnsupported }
