package leakcheck

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/wait"
)

// samplePatience is how long all workers together may go without a reply.
const samplePatience = 30 * time.Second

// These say why a worker has not been checked.
var (
	errEnded   = errors.New("the process ended or was replaced during the check")
	errStopped = errors.New("the process is stopped")
	errSilent  = fmt.Errorf("no answer came in %v", samplePatience)
)

// A workerCheck is the owner's end of the check inside one worker.
type workerCheck struct {
	Peer
	conn    io.ReadWriteCloser
	replies *json.Decoder
	latest  sampleReply
	err     error // is why it has been given up
}

// workerChecks are those of one growth check or watch.
type workerChecks struct {
	list   []*workerCheck
	test   *origin.Test
	joined int // is how many workers there had ever been at the start
}

func beginWorkerChecks(test *origin.Test) *workerChecks {
	list, joined := peersOf(test)
	ws := &workerChecks{test: test, joined: joined}
	for _, p := range list {
		w := &workerCheck{Peer: p}
		w.conn, w.err = p.Invite()
		w.replies = json.NewDecoder(w.conn)
		ws.list = append(ws.list, w)
	}
	return ws
}

func (ws *workerChecks) end() {
	for _, w := range ws.list {
		w.hangUp()
	}
}

// hangUp also ends the worker's check, once the worker notices.
func (w *workerCheck) hangUp() {
	if w.conn != nil {
		_ = w.conn.Close() // Nothing that was written matters now.
		w.conn = nil
	}
}

// sample has all workers take their next sample at once, and returns the memory that each
// has counted, by process id.
func (ws *workerChecks) sample(request sampleRequest) (counted map[int]int64) {
	ws.ask(request)(context.Background())
	counted = map[int]int64{}
	for _, w := range ws.list {
		counted[w.PID] = w.latest.Counted
	}
	return counted
}

// ask sends all workers a request. The caller must call await, which returns when each has
// replied or been given up.
func (ws *workerChecks) ask(request sampleRequest) (await func(context.Context)) {
	var replied []*wait.Event
	results := make([]error, len(ws.list))
	for i, w := range ws.list {
		done := &wait.Event{Remote: true}
		replied = append(replied, done)
		if w.err != nil {
			done.Set()
			continue
		}
		go func(conn io.Writer) {
			defer done.Set()
			results[i] = w.exchange(conn, request)
		}(w.conn)
	}
	return func(ctx context.Context) {
		deadline := wait.Now() + samplePatience
		for i, w := range ws.list {
			if givenUp := w.await(ctx, replied[i], deadline); givenUp != nil {
				w.err = givenUp
				w.hangUp()
				replied[i].Wait() // Hanging up has ended the exchange.
			} else if w.err == nil {
				w.err, deadline = results[i], wait.Now()+samplePatience
			}
		}
	}
}

func (w *workerCheck) exchange(conn io.Writer, request sampleRequest) error {
	err := json.NewEncoder(conn).Encode(request)
	if err == nil {
		err = w.replies.Decode(&w.latest)
	}
	return err
}

// await returns an error if the reply is not going to come.
func (w *workerCheck) await(ctx context.Context, replied *wait.Event, deadline time.Duration) error {
	const recheck = 100 * time.Millisecond
	for wait.For(replied, wait.Exits{Context: ctx, Timeout: recheck}) != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if p, err := procfs.Stat(w.PID); err == nil && p.State == 'T' {
			return errStopped
		}
		if wait.Now() > deadline {
			return errSilent
		}
	}
	return nil
}
