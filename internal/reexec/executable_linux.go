//go:build !tenure_posix

package reexec

import (
	"fmt"
	"os"
)

// Path names this program's file, even if that has been replaced or removed.
const Path = "/proc/self/exe"

func executable() (string, error) {
	if _, err := os.Stat(Path); err != nil {
		return "", fmt.Errorf("this program cannot find itself; mount /proc: %w", err)
	}
	return Path, nil
}
