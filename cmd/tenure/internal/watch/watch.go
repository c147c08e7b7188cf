//go:build linux && !tenure_posix

package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// A view shows a watch. Its methods keep nothing that they are given.
type view interface {
	show(target, *history) error
	finish(target, *history, report) error
}

// An ending is why a watch stopped.
type ending string

const (
	endDuration  ending = "duration"
	endSignal    ending = "signal"
	endExited    ending = "exited"
	endReused    ending = "reused"
	endForbidden ending = "forbidden"
)

const (
	exitPoll   = 100 * time.Millisecond // lets an exit be noticed between distant samples
	limitsPoll = 5 * time.Second        // keeps limits at hand for a process that then exits
)

// A watcher samples one target.
type watcher struct {
	target     target
	view       view
	began      time.Time
	history    history
	limits     [resourceCount]limit
	limitsRead time.Time
}

// watch shows samples of t until the watch ends, and then the report.
func watch(ctx context.Context, t target, opts options, v view) error {
	w := watcher{target: t, view: v, began: time.Now()}
	end, err := w.run(ctx, opts)
	switch {
	case err != nil:
		return err
	case w.history.samples == 0 && end == endForbidden:
		return forbidden(t.pid)
	case w.history.samples == 0 && end != endSignal:
		return fmt.Errorf("process %d exited before it could be read; start it again, and give the new pid", t.pid)
	}
	w.refreshLimits()
	return v.finish(t, &w.history, newReport(&w.history, w.limits, end, time.Since(w.began)))
}

func (w *watcher) run(ctx context.Context, opts options) (ending, error) {
	samples, polls := time.NewTicker(opts.interval), time.NewTicker(exitPoll)
	defer samples.Stop()
	defer polls.Stop()
	var deadline <-chan time.Time
	if opts.duration > 0 {
		deadline = time.After(opts.duration)
	}
	signals := make(chan os.Signal, 2)
	terminal, onTerminal := w.view.(*screen)
	if onTerminal {
		signal.Notify(signals, syscall.SIGWINCH, syscall.SIGTSTP) // Each calls for a new table.
		defer signal.Stop(signals)
		defer terminal.leave()
	}

	end, err := w.sample()
	for end == "" && err == nil {
		select {
		case <-samples.C:
			end, err = w.sample()
		case <-polls.C:
			end = w.target.ended()
		case sig := <-signals:
			if sig == syscall.SIGTSTP {
				terminal.suspend()
			}
			err = w.view.show(w.target, &w.history)
		case <-deadline:
		case <-ctx.Done():
		}
		// The end is decided out here, since a slow sample leaves the next one ready for select to pick.
		if ctx.Err() != nil {
			end = cmp.Or(end, endSignal)
		} else if opts.duration > 0 && time.Since(w.began) >= opts.duration {
			end = cmp.Or(end, endDuration)
		}
	}
	return end, err
}

func (w *watcher) sample() (ending, error) {
	elapsed := time.Since(w.began)
	s, err := takeSample(w.target.pid)
	// This comes after the reading, so that no sample is of the pid's next holder.
	if end := w.target.ended(); end != "" {
		return end, nil
	}
	switch {
	case errors.Is(err, errExiting):
		return "", nil
	case errors.Is(err, fs.ErrPermission):
		return endForbidden, nil
	case err != nil:
		return "", err
	}
	w.history.add(elapsed, s)
	if time.Since(w.limitsRead) > limitsPoll {
		w.refreshLimits()
	}
	return "", w.view.show(w.target, &w.history)
}

func (w *watcher) refreshLimits() {
	if limits := readLimits(w.target.pid, w.history.totals); w.target.ended() == "" {
		w.limits, w.limitsRead = limits, time.Now()
	}
}
