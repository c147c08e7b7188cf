package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/sim/internal/bridge"
)

// Once Python has gone, these limits follow one another, so that the program never outstays it.
const (
	// finishPatience lets a healthy step finish, so that its worker can close in order.
	finishPatience = time.Second

	// stuckPatience is for an environment in this process, which nothing can cut short.
	stuckPatience = 2 * time.Second

	// closePatience is for closing everything. It is longer than the workers' Grace.
	closePatience = 10 * time.Second
)

// A session listens to Python while the batch is at work, and ends that work when Python
// asks, or has gone.
type session struct {
	link      *bridge.Link
	inProcess bool
	over      wait.Event // says that the batch has closed

	mu      sync.Mutex
	ctx     context.Context // lasts from one request to the next, so that a step allocates nothing
	cancel  context.CancelFunc
	request bridge.Request
	busy    bool
	gone    bool
}

func newSession(link *bridge.Link, inProcess bool) *session {
	ss := &session{link: link, inProcess: inProcess}
	ss.ctx, ss.cancel = context.WithCancel(context.Background())
	return ss
}

// run listens for as long as serve runs.
func (ss *session) run(serve func(*session) error) error {
	var listened wait.Event
	go func() {
		defer listened.Set()
		ss.listen()
		ss.windDown()
	}()
	defer func() {
		ss.over.Set()
		ss.link.HangUp()
		listened.Wait() // Those two have ended each of its waits.
	}()
	return serve(ss)
}

// begin returns the context for a request, which lasts until end.
func (ss *session) begin(request bridge.Request) context.Context {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if ss.ctx.Err() != nil && !ss.gone {
		ss.ctx, ss.cancel = context.WithCancel(context.Background())
	}
	ss.request, ss.busy = request, true
	return ss.ctx
}

func (ss *session) end() {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	ss.busy = false
}

// listen returns when Python has gone, or has stopped making sense.
func (ss *session) listen() {
	for {
		var command bridge.Cancel
		line, err := ss.link.ReadLine()
		if err != nil || json.Unmarshal(line, &command) != nil {
			return
		}
		ss.mu.Lock()
		if ss.busy && ss.request == command.Request {
			ss.cancel()
		}
		ss.mu.Unlock()
	}
}

// windDown sees to it that the batch closes, or else that the program exits.
func (ss *session) windDown() {
	ss.link.HangUp()
	if ss.over.WaitUpTo(finishPatience) {
		return
	}
	ss.mu.Lock()
	ss.gone = true
	ss.cancel()
	ss.mu.Unlock()
	if ss.over.WaitUpTo(stuckPatience) {
		return
	}
	ss.mu.Lock()
	stuck := ss.busy && ss.inProcess
	ss.mu.Unlock()
	if stuck {
		exit(1, errors.New("an environment was still at work when Python had gone, so none has been closed; with workers, only that one's would be killed"))
	}
	if !ss.over.WaitUpTo(closePatience) {
		exit(1, fmt.Errorf("the environments have not closed in %v; make their releases return", closePatience))
	}
}
