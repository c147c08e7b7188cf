//go:build !linux || tenure_posix

package procfs

import (
	"math"

	"github.com/tenure/tenure/internal/sys"
)

// AvailableMemory estimates how much more this process can take, and says what sets that bound, if anything does.
func AvailableMemory() (bytes int64, bound string) {
	if bytes, known := sys.AvailableMemory(); known {
		return bytes, "the machine"
	}
	return math.MaxInt64, ""
}
