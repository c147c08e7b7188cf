package sim

import (
	"context"
	"fmt"
	"slices"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm/worker"
	"github.com/tenure/tenure/sim/internal/bridge"
)

// A Method is a typed call that reaches one environment of a batch, wherever that runs:
// to render it, to set its level, or to save and restore its state.
type Method[A, O, In, Out any] struct {
	kind *kind[A, O]
	name string
	fn   func(Env[A, O], In) (Out, error)

	// These are for Call and for Set. The second keeps the arrays of its argument.
	passing, lasting *worker.Func[invocation[In], answer[Out]]
}

// A method is a Method of any types.
type method[A, O any] interface {
	callFromPython(context.Context, *Batch[A, O], bridge.Call) (any, error)
}

type invocation[In any] struct {
	Env int
	In  In
}

type answer[Out any] struct {
	Out      Out
	Panicked bool // says that the environment has failed, and closing it will say why
}

// DefineMethod gives a kind a Method, under a name that is unique in the kind. Call it in
// a package-level declaration, so that workers do too. fn is usually a method of the
// environment, as in (*game).Render. A mistake is the error of [Kind.Start].
//
// To reach workers, In and Out must be able to travel as in package worker, which copies
// them. In this process nothing does, so fn must not keep a slice of In or return one that it
// will change.
func DefineMethod[C, A, O any, E Env[A, O], In, Out any](k *Kind[C, A, O], name string, fn func(E, In) (Out, error)) *Method[A, O, In, Out] {
	if !k.made() {
		return nil
	}
	m := &Method[A, O, In, Out]{kind: k.kind, name: name}
	m.fn = func(env Env[A, O], in In) (out Out, err error) {
		own, err := as[E](env, "DefineMethod")
		if err != nil {
			return out, err
		}
		return fn(own, in)
	}
	serve := func(_ *lifecycle.Scope, call invocation[In]) (answer[Out], error) { return m.run(k.runner, call) }
	m.passing = worker.Define(fmt.Sprintf("method %q of %s", name, k.name), serve)
	m.lasting = worker.Define(fmt.Sprintf("setting %q of %s", name, k.name), serve)
	unexported.KeepArrays(m.lasting)
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case k.methods[name] != nil:
		k.mistake = fmt.Errorf("two of its methods are named %q; give each its own name", name)
	case fn == nil:
		k.mistake = fmt.Errorf("the function given to DefineMethod for %q is nil", name)
	}
	k.methods[name] = m
	return m
}

// run is the call itself, in the process of the environment.
func (m *Method[A, O, In, Out]) run(r *runner[A, O], call invocation[In]) (a answer[Out], err error) {
	member := r.member(call.Env)
	defer errs.Catch(&member.err)
	a.Panicked = true
	out, err := m.fn(member.env, call.In)
	return answer[Out]{Out: out}, err
}

// Call calls the method on environment i of b, between its steps. An error that the
// method returns leaves the environment as it is. A panic, a crash or the end of ctx
// fails it as in [Batch.Step]. It may take the [StepTimeout] or the [worker.Grace],
// whichever is longer.
//
// The batch does not see what the method does: the observation stays until the next step, and an
// episode that has ended must be reset before a saved state can go on.
func (m *Method[A, O, In, Out]) Call(ctx context.Context, b *Batch[A, O], i int, in In) (out Out, err error) {
	err = m.enter(ctx, b, i, func(ctx context.Context) (err error) {
		if e := &b.envs[i]; e.state == failed {
			return e.failure
		}
		out, err = m.invoke(ctx, b, i, in, m.passing)
		return err
	})
	return out, err
}

// Set is [Method.Call] for a setting that must last, such as a level. Whenever
// environment i is made anew, after a failure or under [RestartAbove], the latest Set of
// each method is repeated before its first reset. So in must not change afterwards. An
// environment that has failed gets the setting only then. It may keep a *shm.Array of in,
// as it may one of its config.
func (m *Method[A, O, In, Out]) Set(ctx context.Context, b *Batch[A, O], i int, in In) error {
	return m.enter(ctx, b, i, func(ctx context.Context) error {
		apply := func(ctx context.Context) error {
			_, err := m.invoke(ctx, b, i, in, m.lasting)
			return err
		}
		e := &b.envs[i]
		if e.state == failed && e.placement != nil {
			b.closeInstance(ctx, i) // The next reset then makes an instance, with the setting.
		} else if e.state != failed {
			if err := apply(ctx); err != nil {
				return err
			}
		}
		e.settings = append(slices.DeleteFunc(e.settings, func(s setting) bool { return s.method == any(m) }), setting{m, apply})
		return nil
	})
}

// A setting is the latest Set of one method on one environment.
type setting struct {
	method any
	apply  func(context.Context) error
}

// enter checks the arguments, and runs fn where the batch's environments may be reached.
func (m *Method[A, O, In, Out]) enter(ctx context.Context, b *Batch[A, O], i int, fn func(context.Context) error) error {
	if m == nil || m.kind == nil {
		return errs.Unmade("call", "method", "sim.DefineMethod")
	}
	op := "call " + m.name + " in"
	loan, err := b.enter(ctx, op)
	if err != nil {
		return err
	}
	defer loan.Return()
	if b.needsThread() {
		return b.onThread(ctx, op, func(ctx context.Context) error { return m.enter(ctx, b, i, fn) })
	}
	if b.kind != m.kind {
		return b.fail(op, fmt.Errorf("the method is one of %s; define it for %s too", m.kind.name, b.kind.name))
	}
	if err := b.checkNotSent(i); err != nil {
		return b.fail(op, err)
	}
	return b.fail(op, fn(ctx))
}

// invoke reaches an environment that has an instance, and fails it if that is due.
func (m *Method[A, O, In, Out]) invoke(ctx context.Context, b *Batch[A, O], i int, in In, f *worker.Func[invocation[In], answer[Out]]) (out Out, err error) {
	var a answer[Out]
	e, call := &b.envs[i], invocation[In]{i, in}
	h, inWorker := e.placement.host.(*remote[A, O])
	if inWorker {
		a, err = callBetweenSteps(ctx, h, h.patience(), fmt.Sprintf("calling %s on environment %d", m.name, i), f, call)
	} else {
		a, err = m.run(e.placement.host.(*local[A, O]).runner, call)
	}
	switch {
	case inWorker && isDeath(err):
		b.lose(e.placement, err)
	case a.Panicked:
		b.evict(ctx, i, nil)
	default:
		return a.Out, err
	}
	return out, e.failure
}
