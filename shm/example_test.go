//go:build linux || darwin || windows

package shm_test

import (
	"fmt"
	"log"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
)

func ExampleNewArray() {
	err := lifecycle.Run("render", func(s *lifecycle.Scope) error {
		frame, err := shm.NewArray[uint8](s, shm.Shape{84, 84, 3})
		if err != nil {
			return err
		}
		pixel, err := frame.View(10, 20)
		if err != nil {
			return err
		}
		copy(pixel, []uint8{255, 128, 0})
		green, err := frame.At(10, 20, 1)
		fmt.Println(green)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 128
}

func ExampleStore() {
	err := lifecycle.Run("fit", func(s *lifecycle.Scope) error {
		store, err := shm.NewStore(s, 1<<30)
		for i := 0; i < 100 && err == nil; i++ {
			err = s.Run("evaluation", func(s *lifecycle.Scope) error {
				_, err := shm.NewArray[float64](s, shm.Shape{256, 512}, shm.In(store))
				return err
			})
		}
		if err == nil {
			fmt.Println(store.Stats().Fresh>>20, "MiB from the kernel,", store.Stats().Reused>>20, "MiB reused")
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 1 MiB from the kernel, 99 MiB reused
}
