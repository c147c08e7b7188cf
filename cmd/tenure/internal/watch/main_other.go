//go:build !linux

package watch

import (
	"fmt"
	"os"
)

// Main says that the command needs Linux.
func Main([]string) (exitCode int) {
	fmt.Fprintln(os.Stderr, "tenure watch: this command needs Linux, since it reads /proc")
	return exitMisuse
}
