package pool_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/pool"
)

func Example() {
	err := lifecycle.Run("run", func(s *lifecycle.Scope) error {
		buffers, err := pool.New(s, pool.Config[*bytes.Buffer]{
			Max:   8,
			New:   func(context.Context, *lifecycle.Scope) (*bytes.Buffer, error) { return new(bytes.Buffer), nil },
			Reset: func(b *bytes.Buffer) error { b.Reset(); return nil },
		})
		for i := 0; i < 100 && err == nil; i++ {
			err = s.Run("episode", func(episode *lifecycle.Scope) error {
				lease, err := buffers.Get(context.Background(), episode)
				if err != nil {
					return err
				}
				return lease.Value().WriteByte('x')
			}) // the buffer is reset, and goes back
		}
		if err == nil {
			fmt.Println(buffers.Stats().Leases, "leases of", buffers.Stats().Created, "value")
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 100 leases of 1 value
}
