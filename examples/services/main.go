// Services runs thousands of jobs against real server processes, some of which
// crash or hang on purpose, and then counts survivors from /proc.
//
// By default a pool reuses the servers. With -fresh each job starts its own. It needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/tenure/tenure/examples/internal/census"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/pool"
)

const atOnce = 72

type settings struct {
	jobs    int
	fresh   bool
	faults  int // one job in so many crashes, and one hangs
	timeout time.Duration
}

func main() {
	serveIfAsked()
	var c settings
	flag.IntVar(&c.jobs, "n", 5000, "number of jobs")
	flag.BoolVar(&c.fresh, "fresh", false, "start a process for each job, instead of pooling them")
	flag.IntVar(&c.faults, "faults", 500, "one job in this many crashes its server, and one hangs it; 0 for none")
	flag.DurationVar(&c.timeout, "timeout", 2*time.Second, "how long a job may take")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, c)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "services:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, w io.Writer, c settings) error {
	if c.jobs < 1 || c.faults < 0 || c.timeout <= 0 {
		return errors.New("-n and -timeout must be above zero, and -faults zero or more")
	}
	// Every server, helper and supervisor inherits this, and can be found by it.
	marker := fmt.Sprintf("%d.%d", os.Getpid(), time.Now().UnixNano())
	if _, err := census.Find("environ", marker); err != nil {
		return err // Its helpers would then outlive the run, unseen.
	}
	if err := os.Setenv("SERVICES_RUN", marker); err != nil {
		return err
	}
	ledger, err := census.Open()
	if err != nil {
		return err
	}

	results, began := &results{w: w, settings: c, ledger: ledger, failures: map[string][]error{}}, time.Now()
	err = lifecycle.Run("run", func(s *lifecycle.Scope) error { return runJobs(ctx, s, c, results) })
	results.print(time.Since(began))

	survivors, scanErr := census.Find("environ", marker)
	fmt.Fprintf(w, "survivors in /proc: %d\n", len(survivors))
	if len(survivors) > 0 {
		err = errors.Join(err, fmt.Errorf("%q and others are still running", census.Command(survivors[0])))
	}
	if n := len(results.failures[ordinary]); n > 0 {
		err = errors.Join(err, fmt.Errorf("%d ordinary jobs failed", n))
	}
	return errors.Join(err, scanErr, ledger.Settle(w))
}

func runJobs(ctx context.Context, s *lifecycle.Scope, c settings, results *results) error {
	servers, err := pool.New(s, pool.Config[*server]{
		Name: "servers", Max: atOnce, MaxStarting: 8, New: startServer, Reset: (*server).reset,
	})
	if err != nil {
		return err
	}
	job := func(s *lifecycle.Scope, n int) error {
		if c.fresh {
			srv, err := startServer(ctx, s)
			if err != nil {
				return err
			}
			return srv.square(c.request(n), n, c.timeout)
		}
		lease, err := servers.Get(ctx, s)
		if err != nil {
			return err
		}
		if err := lease.Value().square(c.request(n), n, c.timeout); err != nil {
			return errors.Join(err, lease.Discard())
		}
		return nil
	}

	numbers := make(chan int)
	var workers sync.WaitGroup
	for range atOnce {
		workers.Go(func() {
			for n := range numbers {
				results.record(n, s.Run("job", func(s *lifecycle.Scope) error { return job(s, n) }))
			}
		})
	}
	for n := 0; n < c.jobs && ctx.Err() == nil; n++ {
		numbers <- n
	}
	close(numbers)
	workers.Wait()
	return ctx.Err()
}

// request says what job n asks of its server.
func (c settings) request(n int) string {
	switch {
	case c.faults == 0:
	case n%c.faults == c.faults/3:
		return crash
	case n%c.faults == c.faults*2/3:
		return hang
	}
	return ordinary
}

type results struct {
	settings
	w      io.Writer
	ledger *census.Ledger

	mu       sync.Mutex
	done     int
	failures map[string][]error // by request
}

func (r *results) record(n int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.done++
	if census.Progress(r.w, r.done, r.jobs, "jobs") {
		err = errors.Join(err, r.ledger.Sample())
	}
	if err != nil {
		r.failures[r.request(n)] = append(r.failures[r.request(n)], err)
	}
}

func (r *results) print(elapsed time.Duration) {
	fmt.Fprintf(r.w, "\n%d jobs in %.1f s: %.0f jobs a second\n", r.done, elapsed.Seconds(), float64(r.done)/elapsed.Seconds())
	for _, request := range []string{crash, hang, ordinary} {
		errs := r.failures[request]
		fmt.Fprintf(r.w, "errors from %q jobs: %d\n", request, len(errs))
		if len(errs) > 0 {
			fmt.Fprintf(r.w, "    %s\n", strings.ReplaceAll(errs[0].Error(), "\n", "\n    "))
		}
	}
}
