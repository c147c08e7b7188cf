//go:build !linux || tenure_posix

package watch

import (
	"fmt"
	"os"
)

// Main says that the command needs Linux.
func Main([]string) (exitCode int) {
	fmt.Fprintln(os.Stderr, "tenure watch: this command needs Linux, since it reads /proc; here, call lifecycle.Watch or serve leakhttp inside the program")
	return 2 // That is the code for misuse.
}
