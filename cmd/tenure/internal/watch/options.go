package watch

import (
	"errors"
	"flag"
	"fmt"
	"io"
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

func parseOptions(args []string) (opts options, err error) {
	flags := flag.NewFlagSet("watch", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Func("for", "", positive(&opts.duration))
	flags.Func("interval", "", positive(&opts.interval))
	flags.BoolVar(&opts.json, "json", false, "")

	// Package flag stops at the first operand, and takes a negative number for an unknown flag.
	var operands []string
	for len(args) > 0 {
		if err := flags.Parse(args); err != nil {
			name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: ")
			if _, notNumber := strconv.Atoi(name); unknown && notNumber == nil {
				return opts, badPID(name)
			}
			return opts, fmt.Errorf("%w; usage: %s", err, synopsis)
		}
		if args = flags.Args(); len(args) > 0 {
			operands, args = append(operands, args[0]), args[1:]
		}
	}
	if len(operands) != 1 {
		return opts, fmt.Errorf("it takes one pid, and got %d; usage: %s", len(operands), synopsis)
	}
	pid, err := strconv.ParseInt(operands[0], 10, 32)
	if err != nil || pid <= 0 {
		return opts, badPID(operands[0])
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

func badPID(text string) error {
	return fmt.Errorf("%q is not a pid, which is a number from 1 up; find one with pgrep NAME", text)
}

func positive(d *time.Duration) func(string) error {
	return func(text string) (err error) {
		if *d, err = time.ParseDuration(text); err != nil || *d <= 0 {
			return errors.New("give a time above zero with its unit, such as 30s")
		}
		return nil
	}
}
