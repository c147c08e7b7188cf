package main

import (
	"runtime"
	"testing"

	"github.com/tenure/tenure/lifecycle"
)

func doNothing() error { return nil }

func callOnThread(b *testing.B) {
	check(lifecycle.Run("thread", func(s *lifecycle.Scope) error {
		for b.Loop() {
			check(s.DoOnThread(doNothing))
		}
		return nil
	}, lifecycle.OnThread()))
}

func callFromThread(b *testing.B) {
	check(lifecycle.Run("thread", func(s *lifecycle.Scope) error {
		return s.DoOnThread(func() error {
			for b.Loop() {
				check(s.DoOnThread(doNothing))
			}
			return nil
		})
	}, lifecycle.OnThread()))
}

func channelHop(b *testing.B) {
	calls, results := make(chan func() error), make(chan error)
	defer close(calls)
	go func() {
		runtime.LockOSThread()
		for fn := range calls {
			results <- fn()
		}
	}()
	for b.Loop() {
		calls <- doNothing
		check(<-results)
	}
}
