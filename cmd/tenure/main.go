// Tenure finds the leaks of a Go module or of a live program, with no edits.
//
// Usage:
//
//	tenure test [flags] [packages]
//	tenure run [flags] PACKAGE [ARGS]
//	tenure watch [flags] PID
//
// Each takes -h. The manual is docs/command.md.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/tenure/tenure/cmd/tenure/internal/watch"
	"github.com/tenure/tenure/internal/plain"
)

const usage = `Tenure finds the leaks of a Go module or of a live program, with no edits.

  tenure test [flags] [packages]      run the tests, and fail those that leak
  tenure run [flags] PACKAGE [ARGS]   run a program, and report when it exits
  tenure watch [flags] PID            show what grows in a running process

Each takes -h.
`

// These are the exit codes besides zero.
const (
	failed  = 1
	misused = 2
)

// A misuse is a fault in the way that the command was called.
type misuse struct{ error }

func misusef(format string, args ...any) error { return misuse{fmt.Errorf(format, args...)} }

// An exitCode is an error about which all has been said.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprint("exit status ", int(c)) }

func main() {
	err := dispatch(os.Args[1:])
	var code exitCode
	if err != nil && !errors.As(err, &code) {
		say(err.Error())
		code = failed
		if errors.As(err, new(misuse)) {
			code = misused
		}
	}
	os.Exit(int(code))
}

// say prints one line, whatever names are in it.
func say(text string) { fmt.Fprintln(os.Stderr, "tenure:", plain.Text(text)) }

func dispatch(args []string) error {
	if len(args) == 0 {
		fmt.Fprint(os.Stderr, usage)
		return exitCode(misused)
	}
	switch name, rest := args[0], args[1:]; {
	case name == "test":
		return test(rest)
	case name == "run":
		return run(rest)
	case name == "watch":
		return exitCode(watch.Main(rest))
	case name == substituteCommand:
		return substitute(rest)
	case name == "help" && len(rest) == 1 && rest[0] != name:
		return dispatch([]string{rest[0], "-h"})
	case slices.Contains([]string{"help", "-h", "-help", "--help"}, name):
		fmt.Print(usage)
		return nil
	default:
		return misusef("there is no command %q; use test, run or watch", name)
	}
}
