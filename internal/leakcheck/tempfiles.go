package leakcheck

import (
	"os"
	"path/filepath"
	"slices"
)

// TempFile is a file or directory left in os.TempDir.
const TempFile Kind = "temp-file"

var tempFiles = detector{
	what: "temporary files", unavailable: !OnLinux, finalizable: true, signed: true,
	kinds: map[Kind]wording{
		TempFile: {"temporary file", "never removed", "remove it, or close whatever made it; in a test, make it under t.TempDir", onRequest},
	},
	begin: func(c *Check) (probe, error) {
		dir, err := filepath.Abs(os.TempDir())
		if err != nil {
			return probe{}, err
		}
		watchesShared := slices.ContainsFunc(c.probes, func(p activeProbe) bool { return p.detector == &sharedNames })
		if dir == sharedMemoryDir && watchesShared {
			return probe{gained: gainedNothing}, nil
		}
		return watchNames(TempFile, dir)
	},
}
