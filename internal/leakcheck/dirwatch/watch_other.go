//go:build !linux

package dirwatch

import "github.com/tenure/tenure/internal/sys"

// A Watch needs Linux.
type Watch struct{}

func Begin(string) (*Watch, error)   { return nil, sys.ErrUnsupported }
func (*Watch) New() ([]File, error)  { return nil, nil }
func (*Watch) InodesAreUnique() bool { return false }
func (*Watch) End()                  {}
func Contents(string) []File         { return nil }
func Holds(int) bool                 { return false }
