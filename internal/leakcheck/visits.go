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

// A visit is the owner's end of the check inside one worker.
type visit struct {
	Peer
	conn    io.ReadWriteCloser
	replies *json.Decoder
	latest  sampleReply
	err     error // is why the visit has been given up
}

// visits are those of one growth check.
type visits struct {
	list   []*visit
	test   *origin.Test
	joined int // is how many workers there had ever been at the start
}

func beginVisits(test *origin.Test) *visits {
	list, joined := peersOf(test)
	vs := &visits{test: test, joined: joined}
	for _, p := range list {
		v := &visit{Peer: p}
		v.conn, v.err = p.Invite()
		v.replies = json.NewDecoder(v.conn)
		vs.list = append(vs.list, v)
	}
	return vs
}

func (vs *visits) end() {
	for _, v := range vs.list {
		v.hangUp()
	}
}

// hangUp also ends the worker's check, once the worker notices.
func (v *visit) hangUp() {
	if v.conn != nil {
		_ = v.conn.Close() // Nothing that was written matters now.
		v.conn = nil
	}
}

// sample has all workers take their next sample at once, and returns the memory that each
// has counted, by process id.
func (vs *visits) sample(request sampleRequest) (counted map[int]int64) {
	vs.ask(request)(context.Background())
	counted = map[int]int64{}
	for _, v := range vs.list {
		counted[v.PID] = v.latest.Counted
	}
	return counted
}

// ask sends all workers a request. The caller must call await, which returns when each has
// replied or been given up.
func (vs *visits) ask(request sampleRequest) (await func(context.Context)) {
	var replied []*wait.Event
	results := make([]error, len(vs.list))
	for i, v := range vs.list {
		done := &wait.Event{Remote: true}
		replied = append(replied, done)
		if v.err != nil {
			done.Set()
			continue
		}
		go func(conn io.Writer) {
			defer done.Set()
			results[i] = v.exchange(conn, request)
		}(v.conn)
	}
	return func(ctx context.Context) {
		deadline := wait.Now() + samplePatience
		for i, v := range vs.list {
			if givenUp := v.await(ctx, replied[i], deadline); givenUp != nil {
				v.err = givenUp
				v.hangUp()
				_ = wait.For(replied[i], wait.Exits{}) // Hanging up has ended the exchange.
			} else if v.err == nil {
				v.err, deadline = results[i], wait.Now()+samplePatience
			}
		}
	}
}

func (v *visit) exchange(conn io.Writer, request sampleRequest) error {
	err := json.NewEncoder(conn).Encode(request)
	if err == nil {
		err = v.replies.Decode(&v.latest)
	}
	return err
}

// await returns an error if the reply is not going to come.
func (v *visit) await(ctx context.Context, replied *wait.Event, deadline time.Duration) error {
	const recheck = 100 * time.Millisecond
	for wait.For(replied, wait.Exits{Context: ctx, Timeout: recheck}) != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if p, err := procfs.Stat(v.PID); err == nil && p.State == 'T' {
			return errStopped
		}
		if wait.Now() > deadline {
			return errSilent
		}
	}
	return nil
}
