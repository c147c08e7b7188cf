package goroot

import (
	"os"
	"path"
	"path/filepath"
)

// A mirror is a directory of links to the entries of another, in which some are replaced.
type mirror struct {
	dir, original string
	own           map[string]bool // holds the directories that are no longer links
}

func (t tree) write(dir, goroot string) error {
	m := mirror{dir, goroot, map[string]bool{}}
	for name, text := range t.files {
		if err := m.replace("src/"+name, func(at string) error { return os.WriteFile(at, []byte(text), 0o666) }); err != nil {
			return err
		}
	}
	for name, target := range t.links {
		if err := m.replace("src/"+name, func(at string) error { return os.Symlink(target, at) }); err != nil {
			return err
		}
	}
	return nil
}

// replace has create make an entry. No link is left on the way to it, through which it would reach the original.
func (m mirror) replace(name string, create func(at string) error) error {
	if err := m.open(path.Dir(name)); err != nil {
		return err
	}
	at := filepath.Join(m.dir, name)
	if err := os.RemoveAll(at); err != nil {
		return err
	}
	return create(at)
}

// open turns the link to a directory into a directory of links.
func (m mirror) open(dir string) error {
	if m.own[dir] {
		return nil
	}
	if dir != "." {
		if err := m.replace(dir, func(at string) error { return os.Mkdir(at, 0o777) }); err != nil {
			return err
		}
	}
	m.own[dir] = true
	entries, _ := os.ReadDir(filepath.Join(m.original, dir)) // The original lacks the directories that are new.
	for _, e := range entries {
		if err := os.Symlink(filepath.Join(m.original, dir, e.Name()), filepath.Join(m.dir, dir, e.Name())); err != nil {
			return err
		}
	}
	return nil
}
