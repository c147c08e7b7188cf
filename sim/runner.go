package sim

import (
	"errors"
	"fmt"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/lifecycle"
)

// A slot is what the batch asks of one environment, and the answer. It fills a
// cache line, since neighbours may be in different workers.
type slot struct {
	seed        uint64
	outcome     Outcome
	finishOrder uint64 // orders the environments that were sent by when they finished
	op          op
	sent        bool // says that the batch wants the finishOrder
	failed      bool
	_           [29]byte
}

type op uint8

const (
	opNone op = iota
	opStep
	opReset
)

// sizes are in elements, apart from that of the info, which is in bytes.
type sizes struct{ Action, Observation, Info int }

// buffers are a batch's shared arrays, in whichever process.
type buffers[A, O any] struct {
	sizes
	slots        []slot
	actions      []A
	observations []O
	infos        []byte
}

func row[T any](all []T, i, size int) []T { return all[i*size : (i+1)*size : (i+1)*size] }

// A span is the environments from one index up to another.
type span struct{ from, to int }

func (s span) len() int { return s.to - s.from }

// A runner holds environments in the process where they run.
type runner[A, O any] struct {
	from   int // is the index of members[0] in the batch
	scope  *lifecycle.Scope
	shared *sharedValues
	make   func(*lifecycle.Scope) (Env[A, O], error)
	info   *infoSource[A, O] // may be nil

	members []member[A, O]
}

type member[A, O any] struct {
	env       Env[A, O]
	writeInfo func([]byte) // may be nil
	scope     *lifecycle.Scope
	err       error
}

// newRunner returns a runner for the environments of a shard, which it makes in s.
func (k *Kind[C, A, O]) newRunner(s *lifecycle.Scope, shard span, config C) (*runner[A, O], error) {
	r := &runner[A, O]{from: shard.from, scope: s, members: make([]member[A, O], shard.len())}
	r.make = func(s *lifecycle.Scope) (Env[A, O], error) { return k.open(s, config) }
	r.info, _ = k.definitions() // Start has returned any mistake.
	// These two are older than the environments, so that they close after them.
	_, err := s.Defer("indices", func() error {
		for i := range r.members {
			identities.Delete(r.members[i].scope)
		}
		return nil
	})
	r.shared = &sharedValues{scope: s.Child("shared"), values: map[string]any{}}
	return r, err
}

func (r *runner[A, O]) member(i int) *member[A, O] { return &r.members[i-r.from] }

// open makes environment i.
func (r *runner[A, O]) open(i int) (d description, err error) {
	var m member[A, O]
	_, err = r.scope.Build(fmt.Sprint("environment ", i), func(s *lifecycle.Scope) error {
		own := &identity{index: i}
		own.shared.Store(r.shared)
		defer own.shared.Store(nil)
		identities.Store(s, own)
		m.scope = s
		return s.DoOnThread(func() (err error) {
			defer errs.Catch(&err)
			if m.env, err = r.make(s); err != nil {
				return err
			}
			return r.describe(&m, &d)
		})
	})
	if err != nil {
		identities.Delete(m.scope)
		return description{}, err
	}
	*r.member(i) = m
	return d, nil
}

// describe asks a new environment what it is like.
func (r *runner[A, O]) describe(m *member[A, O], d *description) (err error) {
	if m.env == nil {
		return errors.New("the function given to Define returned no environment and no error")
	}
	d.Sizes.Action, d.Sizes.Observation = m.env.Sizes()
	if spaced, ok := m.env.(Spaced); ok {
		d.Action, d.Observation = spaced.Spaces()
	}
	if r.info != nil {
		d.Sizes.Info = int(r.info.typ.Size())
		m.writeInfo, err = r.info.bind(m.env)
	}
	return err
}

// close closes environment i, and returns the failure that it had, if any.
func (r *runner[A, O]) close(i int) error {
	m := *r.member(i)
	*r.member(i) = member[A, O]{}
	defer identities.Delete(m.scope)
	m.scope.CloseInto(&m.err)
	return m.err
}

// do does what its slot asks of environment i.
func (r *runner[A, O]) do(b *buffers[A, O], i int) {
	m, s := r.member(i), &b.slots[i]
	s.outcome, m.err = m.do(b, i)
	s.failed = m.err != nil
}

func (m *member[A, O]) do(b *buffers[A, O], i int) (outcome Outcome, err error) {
	defer errs.Catch(&err)
	if s, obs := &b.slots[i], row(b.observations, i, b.Observation); s.op == opReset {
		err = m.env.Reset(s.seed, obs)
	} else {
		outcome, err = m.env.Step(row(b.actions, i, b.Action), obs)
	}
	if err == nil && m.writeInfo != nil {
		m.writeInfo(row(b.infos, i, b.Info))
	}
	return outcome, err
}
