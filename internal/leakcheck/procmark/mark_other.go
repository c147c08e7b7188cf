//go:build !linux

package procmark

import (
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/sys"
)

// A Mark needs Linux.
type Mark struct{}

func Set() *Mark                                 { return nil }
func Advance() uint64                            { return 0 }
func (*Mark) ValueOf(int) uint64                 { return 0 }
func (*Mark) End()                               {}
func (*Mark) ReapedSince() bool                  { return true }
func (*Mark) Bearers() ([]procfs.Process, error) { return nil, sys.ErrUnsupported }
