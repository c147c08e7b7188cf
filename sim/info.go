package sim

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/tenure/tenure/internal/layout"
)

// An Info is a value of fixed size that the environments of a kind give with each reset
// and step, such as the lives that are left or the parts of the reward.
type Info[A, O, I any] struct{ kind *kind[A, O] }

// An infoSource is the untyped part of an Info.
type infoSource[A, O any] struct {
	typ reflect.Type

	// bind returns the function that writes the info of one environment.
	bind func(Env[A, O]) (write func(dst []byte), err error)
}

// DefineInfo gives a kind its one Info. Call it in a package-level declaration, so that
// workers do too. fn is called after each Reset and Step, and is usually a method of
// the environment, as in (*game).Info. I must be free of pointers. A mistake is the
// error of [Kind.Start].
func DefineInfo[C, A, O any, E Env[A, O], I any](k *Kind[C, A, O], fn func(E) I) *Info[A, O, I] {
	if !k.made() {
		return nil
	}
	source := &infoSource[A, O]{reflect.TypeFor[I](), func(env Env[A, O]) (func([]byte), error) {
		own, err := as[E](env, "DefineInfo")
		return func(dst []byte) { layout.Cast[I](dst, 1)[0] = fn(own) }, err
	}}
	k.mu.Lock()
	defer k.mu.Unlock()
	switch err := layout.PointerFree(source.typ); {
	case k.infoSource != nil:
		k.mistake = errors.New("DefineInfo has been called twice for it; put all the values in one struct")
	case fn == nil:
		k.mistake = errors.New("the function given to DefineInfo is nil")
	case err != nil:
		k.mistake = fmt.Errorf("its info: %w", err)
	}
	k.infoSource = source
	return &Info[A, O, I]{k.kind}
}

// as returns env as the type that a function of the user's takes.
func as[E, A, O any](env Env[A, O], definer string) (E, error) {
	own, ok := env.(E)
	if !ok {
		return own, fmt.Errorf("the environment is a %T, but the function given to %s takes a %v; make them agree", env, definer, reflect.TypeFor[E]())
	}
	return own, nil
}

// Of returns the info that came with [Batch.Observation]. It is zero where that is nil,
// and for a batch of another kind.
func (f *Info[A, O, I]) Of(b *Batch[A, O], i int) I { return f.read(b, b.info(i)) }

// Final is [Info.Of] for [Batch.FinalObservation].
func (f *Info[A, O, I]) Final(b *Batch[A, O], i int) I { return f.read(b, b.finalInfo(i)) }

func (f *Info[A, O, I]) read(b *Batch[A, O], bytes []byte) (info I) {
	if f == nil || len(bytes) == 0 || f.kind != b.kind || b.infoType != reflect.TypeFor[I]() {
		return info
	}
	return layout.Cast[I](bytes, 1)[0]
}

// info returns the bytes of environment i's latest info, or nil if there is none.
func (b *Batch[A, O]) info(i int) []byte {
	if b.Observation(i) == nil {
		return nil
	}
	return row(b.mem.infos, i, b.mem.Info)
}

// finalInfo is info for the episode that the latest step has ended.
func (b *Batch[A, O]) finalInfo(i int) []byte {
	if !b.Outcome(i).Done() {
		return nil
	}
	if all := b.finalInfoArray.Data(); all != nil {
		return row(all, i, b.mem.Info)
	}
	return b.info(i)
}
