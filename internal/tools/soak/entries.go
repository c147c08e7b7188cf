package main

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/tenure/tenure/lifecycle"
)

func (w *world) references(s *lifecycle.Scope, _ *rand.Rand) error {
	limited := s.Child("limited", lifecycle.Limit(lifecycle.Usage{Resources: 2}))
	_, shareErr := w.model.Share(limited)
	data, err := lifecycle.Own(s, "data", 0, nothing, lifecycle.DependsOn(w.model.Handle()))
	return errors.Join(shareErr, err, data.Handle().MoveTo(limited), data.Use(nothing))
}

// parts hands a child over to the model, which outlives them all and so would show anything that it kept of one.
func (w *world) parts(s *lifecycle.Scope, _ *rand.Rand) error {
	child, err := lifecycle.TryOwn(s, "child", 0, nothing)
	part := lifecycle.Part(child, 1)
	err = errors.Join(err, lifecycle.HandOver(child, w.model))
	_, callErr := lifecycle.Call(part, func(n int) (int, error) { return n, nil })
	return errors.Join(err, callErr)
}

func (w *world) thread(s *lifecycle.Scope, _ *rand.Rand) error {
	s = s.Child("thread", lifecycle.OnThread())
	ref, err := lifecycle.Acquire(s, "context", func() (int, error) { return 0, nil }, nothing, lifecycle.ThreadBound())
	return errors.Join(err, s.DoOnThread(func() error { return ref.Use(nothing) }))
}

// check soaks the checker itself. What it reports is what the other goroutines have open just then.
func (w *world) check(*lifecycle.Scope, *rand.Rand) error {
	lifecycle.StartCheck(lifecycle.Patience(0)).Finish()
	return nil
}

func (w *world) watch(*lifecycle.Scope, *rand.Rand) error {
	_, err := lifecycle.Watch(background, 100*time.Millisecond)
	return err
}
