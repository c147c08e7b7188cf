package sim

import (
	"errors"
	"fmt"
	"sync"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/lifecycle"
)

// A slot is what the batch asks of one environment, and the answer. It fills a
// cache line, since neighbours may be in different workers.
type slot struct {
	seed    uint64
	outcome Outcome
	host    uint32 // is the runner that is to do it
	op      op
	failed  bool
	_       [34]byte
}

type op uint8

const (
	opNone op = iota
	opStep
	opReset
)

type sizes struct{ Action, Observation int }

// buffers are a batch's shared arrays, in whichever process.
type buffers[A, O any] struct {
	sizes
	slots        []slot
	actions      []A
	observations []O
}

func row[T any](all []T, i, size int) []T { return all[i*size : (i+1)*size : (i+1)*size] }

// A runner holds environments in the process where they run.
type runner[A, O any] struct {
	id     uint32
	from   int // is the index of members[0] in the batch
	scope  *lifecycle.Scope
	common *commons
	make   func(*lifecycle.Scope) (Env[A, O], error)

	members []member[A, O]
}

type member[A, O any] struct {
	env   Env[A, O]
	scope *lifecycle.Scope
	err   error
}

func newRunner[A, O any](s *lifecycle.Scope, id uint32, from, to int, open func(*lifecycle.Scope) (Env[A, O], error)) *runner[A, O] {
	common := &commons{scope: s.Child("shared"), values: map[string]any{}} // older, so it closes last
	return &runner[A, O]{id: id, from: from, scope: s, common: common, make: open, members: make([]member[A, O], to-from)}
}

// open makes environment i.
func (r *runner[A, O]) open(i int) (size sizes, err error) {
	var env Env[A, O]
	scope, err := r.scope.Build(fmt.Sprint("environment ", i), func(s *lifecycle.Scope) error {
		opening.Store(s, r.common)
		defer opening.Delete(s)
		return s.DoOnThread(func() (err error) {
			defer errs.Catch(&err)
			if env, err = r.make(s); err != nil {
				return err
			}
			if env == nil {
				return errors.New("the function given to Define returned no environment and no error")
			}
			size.Action, size.Observation = env.Sizes()
			return nil
		})
	})
	if err == nil {
		r.members[i-r.from] = member[A, O]{env: env, scope: scope}
	}
	return size, err
}

// close closes environment i, and returns the failure that it had, if any.
func (r *runner[A, O]) close(i int) error {
	m := r.members[i-r.from]
	r.members[i-r.from] = member[A, O]{}
	m.scope.CloseInto(&m.err)
	return m.err
}

// A span is the environments from one index up to another. A round looks at no others,
// so that resetting one takes the same time in a batch of any size.
type span struct{ from, to int }

func (s span) within(other span) span { return span{max(s.from, other.from), min(s.to, other.to)} }

// round does what the slots of a span ask of this runner. Between environments it asks
// giveUp, unless that is nil. On an error it returns that, with the span that is left.
func (r *runner[A, O]) round(b *buffers[A, O], asked span, giveUp func() error) (left span, err error) {
	own, begun := asked.within(span{r.from, r.from + len(r.members)}), false
	for i := own.from; i < own.to; i++ {
		m, s := &r.members[i-r.from], &b.slots[i]
		if s.host != r.id || s.op == opNone {
			continue
		}
		if begun && giveUp != nil {
			if err := giveUp(); err != nil {
				return span{i, own.to}, err
			}
		}
		begun = true
		s.outcome, m.err = m.do(s, row(b.actions, i, b.Action), row(b.observations, i, b.Observation))
		s.failed = m.err != nil
	}
	return span{}, nil
}

func (m *member[A, O]) do(s *slot, action []A, obs []O) (outcome Outcome, err error) {
	defer errs.Catch(&err)
	if s.op == opReset {
		return outcome, m.env.Reset(s.seed, obs)
	}
	return m.env.Step(action, obs)
}

// commons is what the environments of one runner share.
type commons struct {
	scope  *lifecycle.Scope
	values map[string]any
}

// opening finds the commons from the scope of an environment that is being made.
var opening sync.Map

// Shared returns a value that the environments of a batch which run in one process
// have in common, such as a loaded model. Call it in the function given to
// [Define], with the scope that was passed there. The first call for a key runs
// load, whose scope closes after all of those environments. With any other scope
// it runs load every time, in a child of that one.
func Shared[T any](s *lifecycle.Scope, key string, load func(*lifecycle.Scope) (T, error)) (value T, err error) {
	if load == nil {
		return value, fmt.Errorf("share %s: the function is nil; pass one", key)
	}
	found, _ := opening.Load(s)
	c, ok := found.(*commons)
	if !ok {
		c = &commons{scope: s, values: map[string]any{}}
	}
	if known, loaded := c.values[key]; loaded {
		if p, ok := known.(*T); ok {
			return *p, nil
		}
		return value, fmt.Errorf("share %s: that key holds a value of another type; give each value its own key", key)
	}
	var loaded T
	if _, err = c.scope.Build(key, func(s *lifecycle.Scope) (err error) { loaded, err = load(s); return err }); err != nil {
		return value, err
	}
	c.values[key] = &loaded
	return loaded, nil
}
