//go:build !linux || tenure_posix

package dirwatch

import "errors"

// A Watch needs Linux.
type Watch struct{}

func Begin(string) (*Watch, error)   { return nil, errors.ErrUnsupported }
func (*Watch) New() ([]File, error)  { return nil, nil }
func (*Watch) InodesAreUnique() bool { return false }
func (*Watch) End()                  {}
func Contents(string) []File         { return nil }
func Holds(int) bool                 { return false }
