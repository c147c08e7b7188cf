package worker

import (
	"context"
	"fmt"
	"sync"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/wait"
)

// Map calls the function on every input, and returns the results in their order.
// The first inputs go to the workers in turn, and each of the rest to whichever
// is free. After a failure it starts no more calls, waits for those under way,
// and returns their errors. ctx acts as in [Func.Call].
func (f *Func[In, Out]) Map(ctx context.Context, team *Team, inputs []In) (results []Out, failures error) {
	if err := f.checkMade(); err != nil {
		return nil, err
	}
	if team.Len() == 0 {
		return nil, errs.Unmade("call "+f.def.name, "team", "worker.StartTeam")
	}
	type task struct {
		*Future[Out]
		input int
	}
	results = make([]Out, len(inputs))
	running, completions, next := map[int]task{}, newCompletionQueue(), 0
	assign := func(index int) {
		if next == len(inputs) || failures != nil {
			return
		}
		future, err := f.submit(ctx, team.workers[index], &inputs[next], request{mode: queued, completions: completions})
		if err != nil {
			failures = err
			return
		}
		running[index] = task{future, next}
		next++
	}
	for index := range team.workers {
		assign(index)
	}
	for len(running) > 0 {
		index, err := completions.take(ctx)
		if err != nil {
			for _, t := range running {
				t.cancel()
				failures = multierr.Append(failures, fmt.Errorf("input %d: %w", t.input, t.failure(err)))
			}
			break
		}
		t := running[index]
		delete(running, index)
		results[t.input], err = t.result()
		if err != nil {
			failures = multierr.Append(failures, fmt.Errorf("input %d: %w", t.input, err))
		}
		assign(index)
	}
	if failures != nil {
		return nil, failures
	}
	return results, nil
}

// A completionQueue lists the workers that have ended their call of one Map, or of one TeamFunc.
type completionQueue struct {
	mu      sync.Mutex
	added   wait.Cond
	indices []int
}

func newCompletionQueue() *completionQueue { return &completionQueue{added: wait.Cond{Remote: true}} }

func (f *completionQueue) add(index int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.indices = append(f.indices, index)
	f.added.Broadcast()
}

// take waits for the next worker, or for ctx.
func (f *completionQueue) take(ctx context.Context) (index int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(f.indices) == 0 {
		if err := f.added.Wait(&f.mu, wait.Exits{Context: ctx}); err != nil {
			return 0, err
		}
	}
	index, f.indices = f.indices[0], f.indices[1:]
	return index, nil
}
