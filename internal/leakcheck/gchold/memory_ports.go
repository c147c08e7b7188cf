//go:build darwin || (linux && tenure_posix) || windows

package gchold

import (
	"os"

	"github.com/tenure/tenure/internal/procfs"
)

func privateMemory() (int64, error) { return procfs.Footprint(os.Getpid()) }
