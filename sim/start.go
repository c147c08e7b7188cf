package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/layout"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
)

// Start makes a batch of n environments, which belongs to s, and must be reset
// before it is stepped. ctx bounds only the start. config must not change
// afterwards, since replacements are made from it. If any environment cannot be
// made, the error says which, and nothing is left.
func (k *Kind[C, A, O]) Start(ctx context.Context, s *lifecycle.Scope, n int, config C, opts ...Option) (*Batch[A, O], error) {
	if k == nil || k.remote == nil {
		return nil, errs.Unmade("start", "kind", "sim.Define")
	}
	c, err := newConfig(n, opts)
	if ctx == nil {
		err = errs.ErrNilContext
	} else if k.open == nil {
		err = errors.New("the function given to Define is nil")
	}
	if err := cmp.Or(err, layout.PointerFree(reflect.TypeFor[A]()), layout.PointerFree(reflect.TypeFor[O]())); err != nil {
		return nil, fmt.Errorf("start %s: %w", k.name, err)
	}
	b := &Batch[A, O]{config: c, envs: make([]env, n), thread: wait.ThreadOf(s)}
	if err := awaitThread(b.thread, wait.Exits{Context: ctx, Owners: [2]wait.Owner{s}}); err != nil {
		return nil, fmt.Errorf("start %s: %w", k.name, err)
	}
	b.newHost = func(s *lifecycle.Scope, p *placement) (host, error) {
		if c.workers > 0 {
			return k.startRemote(s, b, &config, p)
		}
		open := func(s *lifecycle.Scope) (Env[A, O], error) { return k.open(s, config) }
		return &local[A, O]{runner: newRunner(s, p.id, 0, n, open), batch: b}, nil
	}
	_, err = s.Build(k.name, func(home *lifecycle.Scope) (err error) {
		b.home, b.origin = home, wait.OriginOf(home)
		arrays := home.Child("arrays") // older than the workers that use them
		b.hostScope = home.Child("hosts", lifecycle.Unordered())
		// The guard is the newest entry, so that Close waits for this function,
		// and later for each step, before it frees anything.
		b.guard, err = lifecycle.Own(home, "steps", struct{}{}, func(struct{}) error {
			return b.backlog.Take("errors from closing what was replaced")
		}, lifecycle.Interrupt(func() { b.interrupted.Store(true) }))
		if err != nil {
			return err
		}
		return b.guard.Use(func(struct{}) error {
			if err := b.populate(ctx, s); err != nil {
				return b.fail("start", err)
			}
			return b.allocate(arrays)
		})
	})
	if err != nil {
		return nil, err
	}
	return b, nil
}

// populate makes every environment, a few workers at a time.
func (b *Batch[A, O]) populate(ctx context.Context, owner *lifecycle.Scope) error {
	n, lanes := len(b.envs), max(b.workers, 1)
	for index := range lanes {
		l := &lane{index: index, span: span{index * n / lanes, (index + 1) * n / lanes}}
		l.current = b.newPlacement(l)
		for i := l.from; i < l.to; i++ {
			b.envs[i].lane = l
		}
	}
	found := make([]sizes, n)
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	defer wait.OnExit(wait.Exits{Owners: [2]wait.Owner{owner, b.home}}, giveUp)() //nolint:errcheck // it is the cause of ctx
	fill := func(index int) error {
		p := b.places[index]
		err := b.launch(ctx, p)
		for i := p.lane.from; i < p.lane.to && err == nil && ctx.Err() == nil; i++ {
			if found[i], err = p.open(ctx, i); err != nil {
				err = &Error{[]int{i}, err}
			}
			b.envs[i].place = p
			p.members++
		}
		if err != nil {
			giveUp(err) // This ends the starts and opens that are under way.
		}
		return context.Cause(ctx)
	}
	var err error
	if b.workers == 0 {
		err = fill(0) // Environments are made where they will be stepped, in case the caller has locked its thread.
	} else {
		err = wait.Each(lanes, 2*runtime.NumCPU(), fill)
	}
	if err != nil {
		return err
	}
	b.mem.sizes = found[0]
	for i, size := range found {
		if err := b.checkSizes(size); err != nil {
			return &Error{[]int{i}, err}
		}
	}
	return nil
}

func (b *Batch[A, O]) checkSizes(size sizes) error {
	if size != b.mem.sizes || size.Action < 0 || size.Observation < 0 {
		return fmt.Errorf("its Sizes are %d and %d; they must be zero or more, and those of environment 0, %d and %d",
			size.Action, size.Observation, b.mem.Action, b.mem.Observation)
	}
	return nil
}

func (b *Batch[A, O]) allocate(s *lifecycle.Scope) (err error) {
	n := len(b.envs)
	if b.slotArray, err = shm.NewArray[slot](s, shm.Shape{n}, shm.Name("slots")); err != nil {
		return err
	}
	if b.actionArray, err = shm.NewArray[A](s, shm.Shape{n, b.mem.Action}, shm.Name("actions")); err != nil {
		return err
	}
	shape := shm.Shape{n, b.mem.Observation}
	if b.observationArray, err = shm.NewArray[O](s, shape, shm.Name("observations")); err != nil {
		return err
	}
	b.mem.slots, b.mem.actions, b.mem.observations = b.slotArray.Data(), b.actionArray.Data(), b.observationArray.Data()
	if b.mode == SameStep {
		b.finalArray, err = shm.NewArray[O](s, shape, shm.Name("final observations"))
	}
	return err
}
