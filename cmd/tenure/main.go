// Tenure finds the leaks of a Go module or of a live program, with no edits.
package main

import (
	"fmt"
	"os"

	"github.com/tenure/tenure/cmd/tenure/internal/watch"
)

func main() {
	if len(os.Args) > 1 && os.Args[1] == "watch" {
		os.Exit(watch.Main(os.Args[2:]))
	}
	fmt.Fprintln(os.Stderr, "usage: tenure watch [-for DURATION] PID")
	os.Exit(2)
}
