package lifecycle_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/tenure/tenure/lifecycle"
)

func say(text string) func() error {
	return func() error { _, err := fmt.Println(text); return err }
}

func ExampleScope_Run() {
	scope := lifecycle.NewScope("run")
	defer scope.Close()

	err := scope.Run("episode", func(s *lifecycle.Scope) error {
		if _, err := s.Defer("assets", say("assets released")); err != nil {
			return err
		}
		_, err := s.Defer("renderer", func() error { return errors.New("lost the display") })
		return err
	})
	fmt.Println(err)
	// Output:
	// assets released
	// close run/episode/renderer: lost the display
}

func ExampleAcquire() {
	open := func(name string) func() (string, error) {
		return func() (string, error) { return name, nil } // a binding would call C here
	}
	free := func(name string) error { return say("freed " + name)() }

	err := lifecycle.Run("binding", func(s *lifecycle.Scope) error {
		model, err := lifecycle.Acquire(s, "model", open("the model"), free)
		if err != nil {
			return err
		}
		data, err := lifecycle.Acquire(s, "data", open("the data"), free, lifecycle.DependsOn(model.Handle()))
		if err != nil {
			return err
		}
		if err := model.Close(); err != nil {
			return err
		}
		fmt.Println(errors.Is(data.Use(func(string) error { return nil }), lifecycle.ErrClosed))
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// freed the data
	// freed the model
	// true
}

func ExampleLimit() {
	scope := lifecycle.NewScope("run", lifecycle.Limit(lifecycle.Usage{Bytes: 1 << 20}))
	defer scope.Close()

	_, err := scope.Defer("texture", say("released at once"), lifecycle.Cost(lifecycle.Usage{Bytes: 2 << 20}))
	fmt.Println(errors.Is(err, lifecycle.ErrLimit))
	// Output:
	// released at once
	// true
}

func ExampleStartCheck() {
	check := lifecycle.StartCheck(lifecycle.Patience(0))
	scope := lifecycle.NewScope("forgotten")
	defer scope.Close()

	for _, leak := range check.Finish().Leaks {
		fmt.Println(leak.Count, leak.Kind, leak.Names)
	}
	// Output: 1 scope [forgotten]
}
