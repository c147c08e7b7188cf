//go:build linux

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
