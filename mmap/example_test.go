//go:build linux || darwin || windows

package mmap_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/mmap"
)

func Example() {
	err := lifecycle.Run("save", func(s *lifecycle.Scope) error {
		dir, err := os.MkdirTemp("", "replay")
		if err != nil {
			return err
		}
		if _, err := s.Defer("directory", func() error { return os.RemoveAll(dir) }); err != nil {
			return err
		}
		path := filepath.Join(dir, "replay.bin")

		out, err := mmap.Create(s, path, 11)
		if err != nil {
			return err
		}
		copy(out.Bytes(), "hello world")

		in, err := mmap.Open(s, path, mmap.Range(6, 5))
		if err != nil {
			return err
		}
		return in.Use(func(b []byte) error {
			_, err := fmt.Printf("%s\n", b)
			return err
		})
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: world
}
