//go:build !tenure_posix

package watch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/tenure/tenure/internal/plain"
)

// These are the exit codes.
const (
	exitWatched = 0
	exitFailed  = 1
	exitMisuse  = 2
)

// Main runs the command with the arguments that follow "watch". It takes over the process's
// signals and standard output.
func Main(args []string) (exitCode int) {
	opts, err := parseOptions(args)
	if errors.Is(err, errHelp) {
		fmt.Print(usage)
		return exitWatched
	} else if err != nil {
		return fail(exitMisuse, err)
	}
	t, err := findTarget(opts.pid)
	if errors.Is(err, errNotAProcess) {
		return fail(exitMisuse, err)
	} else if err != nil {
		return fail(exitFailed, err)
	}

	ctx, stop := untilSignalled()
	defer stop()
	var v view = lineView{os.Stdout}
	if opts.json {
		v = jsonView{os.Stdout}
	} else if isTerminal(os.Stdout) {
		v = &screen{out: os.Stdout}
	}
	if err := watch(ctx, t, opts, v); err != nil && !errors.Is(err, syscall.EPIPE) {
		return fail(exitFailed, err)
	}
	return exitWatched
}

func fail(exitCode int, err error) int {
	fmt.Fprintln(os.Stderr, "tenure watch:", plain.Text(err.Error()))
	return exitCode
}

// untilSignalled returns a context that ends when the user asks the command to stop.
func untilSignalled() (context.Context, context.CancelFunc) {
	signal.Ignore(syscall.SIGPIPE) // A write to a closed pipe then fails, rather than kills.
	signals := []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT}
	if !signal.Ignored(syscall.SIGHUP) { // Catching it would undo nohup.
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	// A pipe that nobody reads blocks the report for ever, so later signals must kill again.
	// That waits a while, because timeout(1) sends its signal twice.
	context.AfterFunc(ctx, func() { time.AfterFunc(2*time.Second, stop) })
	return ctx, stop
}
