package loops

import (
	"iter"
	"os"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/mmap"
)

type holder struct{ *mmap.Mapping }

func faulty(s *lifecycle.Scope, names iter.Seq[string]) (err error) {
	for name := range names {
		m, err := mmap.Open(s, name)
		if err != nil {
			return err
		}
		defer m.Close() // want "deferred Close runs only when the function returns, so each pass of the loop on line 14"
	}
	for i := 0; i < 3; i++ {
		child := s.Child("x")
		defer child.CloseInto(&err)      // want "deferred CloseInto"
		defer func() { child.Close() }() // want "deferred Close"
	}
	for {
		for {
			var h holder
			defer h.Close() // want "deferred Close"
			break
		}
	}
}

func innocent(s *lifecycle.Scope, whole *lifecycle.Ref[int], names []string) {
	var all []*mmap.Mapping
	for _, name := range names {
		f, _ := os.Open(name)
		defer f.Close()
		func() {
			child := s.Child(name)
			defer child.Close()
		}()
		part := lifecycle.Part(whole, name)
		defer part.Close()
		m, _ := mmap.Open(s, name)
		defer m.Close()
		all = append(all, m)
	}
outer:
	for range names {
		for _, name := range names {
			child := s.Child(name)
			if name == "" {
				defer child.Close()
				break outer
			}
		}
	}
	for _, name := range names {
		child := s.Child(name)
		defer child.Close()
		return
	}
}
