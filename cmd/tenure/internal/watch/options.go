//go:build linux && !tenure_posix

package watch

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const synopsis = "tenure watch [-for DURATION] [-interval DURATION] [-json] PID"

const usage = "usage: " + synopsis + `

Shows the descriptors, mappings, threads, descendants and memory of a live process,
then says what grew, how fast, and when that meets its limit.

  -for DURATION       stop after this long, such as 30s (default: at Ctrl-C, or the process's exit)
  -interval DURATION  time between samples (default: a hundredth of -for, from 10ms to 500ms)
  -json               print one JSON object a line
`

const (
	shortestInterval = 10 * time.Millisecond
	usualInterval    = 500 * time.Millisecond
)

type options struct {
	pid      int
	duration time.Duration // is zero for a watch with no set end
	interval time.Duration
	json     bool
}

var errHelp = errors.New("help was asked for")

// parseOptions takes flags on either side of the pid, which package flag would not.
func parseOptions(args []string) (opts options, err error) {
	var operands []string
	durations := map[string]*time.Duration{"for": &opts.duration, "interval": &opts.interval}
	for ; len(args) > 0; args = args[1:] {
		name, value, hasValue := strings.Cut(strings.TrimLeft(args[0], "-"), "=")
		_, notNumber := strconv.Atoi(args[0])
		switch d := durations[name]; {
		case args[0] == "--":
		case !strings.HasPrefix(args[0], "-") || notNumber == nil:
			operands = append(operands, args[0])
		case name == "h" || name == "help":
			return opts, errHelp
		case name == "json" && !hasValue:
			opts.json = true
		case d != nil:
			if !hasValue && len(args) > 1 {
				value, args = args[1], args[1:]
			}
			if *d, err = time.ParseDuration(value); err != nil || *d <= 0 {
				return opts, fmt.Errorf("-%s cannot be %q; give a time above zero with its unit, such as 30s", name, value)
			}
		default:
			return opts, fmt.Errorf("there is no flag %q; usage: %s", args[0], synopsis)
		}
	}
	if len(operands) != 1 {
		return opts, fmt.Errorf("it takes one pid, and got %d; usage: %s", len(operands), synopsis)
	}
	pid, err := strconv.ParseInt(operands[0], 10, 32)
	if err != nil || pid <= 0 {
		return opts, fmt.Errorf("%q is not a pid, which is a number from 1 up; find one with pgrep NAME", operands[0])
	}
	opts.pid = int(pid)

	if opts.interval == 0 {
		opts.interval = usualInterval
		if opts.duration > 0 {
			opts.interval = min(max(opts.duration/100, shortestInterval), usualInterval)
		}
	}
	return opts, nil
}
