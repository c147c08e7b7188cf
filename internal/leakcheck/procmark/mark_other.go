//go:build !linux || tenure_posix

package procmark

import (
	"errors"

	"github.com/tenure/tenure/internal/procfs"
)

// A Mark needs Linux.
type Mark struct{}

func Set() *Mark                                 { return nil }
func Advance() uint64                            { return 0 }
func (*Mark) ValueOf(int) uint64                 { return 0 }
func (*Mark) End()                               {}
func (*Mark) ReapedSince() bool                  { return true }
func (*Mark) Bearers() ([]procfs.Process, error) { return nil, errors.ErrUnsupported }
