//go:build linux || darwin || windows

package arena_test

import (
	"fmt"
	"log"

	"github.com/tenure/tenure/arena"
	"github.com/tenure/tenure/lifecycle"
)

func Example() {
	type contact struct{ Position, Force [3]float64 }

	err := lifecycle.Run("physics", func(s *lifecycle.Scope) error {
		scratch, err := arena.New(s)
		if err != nil {
			return err
		}
		for step := 1; step <= 2; step++ {
			contacts, err := arena.Slice[contact](scratch, 100*step)
			if err != nil {
				return err
			}
			fmt.Println(len(contacts), "contacts in", scratch.Usage())
			if err := scratch.Reset(); err != nil { // the next step reuses the pages
				return err
			}
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// 100 contacts in 4.7 KiB
	// 200 contacts in 9.4 KiB
}
