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
	if !k.made() {
		return nil, errs.Unmade("start", "kind", "sim.Define")
	}
	c, err := newConfig(n, opts)
	if ctx == nil {
		err = errs.ErrNilContext
	} else if k.open == nil {
		err = errors.New("the function given to Define is nil")
	}
	info, mistake := k.definitions()
	if err := cmp.Or(err, mistake, layout.PointerFree(reflect.TypeFor[A]()), layout.PointerFree(reflect.TypeFor[O]())); err != nil {
		return nil, fmt.Errorf("start %s: %w", k.name, err)
	}
	b := &Batch[A, O]{config: c, kind: k.kind, names: goNames, envs: make([]env, n), thread: wait.ThreadOf(s)}
	b.all, b.chosen, b.resetting = make([]int, n), make([]int, 0, n), make([]int, 0, n)
	b.asyncState = b.newAsyncState()
	if info != nil {
		b.infoType = info.typ
	}
	if err := awaitThread(b.thread, wait.Exits{Context: ctx, Owners: [2]wait.Owner{s}}); err != nil {
		return nil, fmt.Errorf("start %s: %w", k.name, err)
	}
	b.newHost = func(s *lifecycle.Scope, sh *shard) (host, error) {
		if c.workers > 0 {
			return k.startRemote(s, b, &config, sh)
		}
		return k.startLocal(s, b, &config, sh)
	}
	_, err = s.Build(k.name, func(home *lifecycle.Scope) (err error) {
		b.home, b.origin = home, wait.OriginOf(home)
		arrays := home.Child("arrays") // They are older than the workers that use them.
		b.hostScope = home.Child("hosts", lifecycle.Unordered())
		// The guard is the newest entry, so that Close waits for this function,
		// and later for each step, before it frees anything.
		b.guard, err = lifecycle.Own(home, "steps", struct{}{}, func(struct{}) error {
			b.setPending(0)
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
	n, shards := len(b.envs), max(b.workers, 1)
	for index := range shards {
		sh := &shard{index: index, span: span{index * n / shards, (index + 1) * n / shards}}
		sh.current = b.newPlacement(sh)
		for i := sh.from; i < sh.to; i++ {
			b.envs[i].shard, b.all[i] = sh, i
		}
	}
	found := make([]description, shards) // holds that of each shard's first environment
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	defer wait.OnExit(wait.Exits{Owners: [2]wait.Owner{owner, b.home}}, giveUp)() //nolint:errcheck // it is the cause of ctx
	fill := func(index int) error {
		p := b.placements[index]
		err := b.launch(ctx, p)
		for i := p.shard.from; i < p.shard.to && err == nil && ctx.Err() == nil; i++ {
			var d description
			d, err = p.open(ctx, i)
			if i == p.shard.from {
				found[index] = d
			}
			err = cmp.Or(err, d.match(&found[index], p.shard.from))
			if err != nil {
				err = &Error{[]int{i}, err}
			}
			b.envs[i].placement = p
			p.members++
		}
		if err == nil && ctx.Err() == nil && p.gauge != nil {
			_, err = measure(p.gauge.pid, b.limit)
			err = explainUnmeasured(index, err)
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
		err = wait.Each(shards, 2*runtime.NumCPU(), fill)
	}
	if err != nil {
		return err
	}
	b.first, b.mem.sizes = found[0], found[0].Sizes
	for index := range found {
		if err := b.checkDescription(&found[index]); err != nil {
			return &Error{[]int{b.placements[index].shard.from}, err}
		}
	}
	b.spaces, err = completeSpaces[A, O](&b.first, b.infoType)
	return err
}

// checkDescription returns an error unless an environment fits the batch's arrays and spaces.
func (b *Batch[A, O]) checkDescription(d *description) error {
	if b.infoType != nil && d.Sizes.Info != int(b.infoType.Size()) {
		return errors.New("its worker knows nothing of its info; call DefineInfo in a package-level declaration")
	}
	return d.match(&b.first, 0)
}

func (b *Batch[A, O]) allocate(s *lifecycle.Scope) (err error) {
	n, size := len(b.envs), b.mem.sizes
	b.completionArray = allocate[completions](s, "completions", &err)
	b.slotArray = allocate[slot](s, "slots", &err, n)
	b.actionArray = allocate[A](s, "actions", &err, n, size.Action)
	b.observationArray = allocate[O](s, "observations", &err, n, size.Observation)
	if b.mode == SameStep {
		b.finalArray = allocate[O](s, "final observations", &err, n, size.Observation)
	}
	if size.Info > 0 {
		b.infoArray = allocate[byte](s, "infos", &err, n, size.Info)
	}
	if size.Info > 0 && b.mode == SameStep {
		b.finalInfoArray = allocate[byte](s, "final infos", &err, n, size.Info)
	}
	b.mem = buffers[A, O]{size, b.slotArray.Data(), b.actionArray.Data(), b.observationArray.Data(), b.infoArray.Data()}
	return err
}

// allocate makes an array, unless an earlier one has failed.
func allocate[T any](s *lifecycle.Scope, name string, err *error, shape ...int) (a *shm.Array[T]) {
	if *err == nil {
		a, *err = shm.NewArray[T](s, shape, shm.Name(name))
	}
	return a
}
