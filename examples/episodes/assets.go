package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// findAssets lists the regular files under dir, or some that every machine has.
func findAssets(dir string) (paths []string, err error) {
	keep := func(path string) {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			paths = append(paths, path)
		}
	}
	if dir == "" {
		for _, path := range []string{"/bin/sh", "/etc/passwd", "/etc/os-release"} {
			keep(path)
		}
		self, err := os.Executable()
		return append(paths, self), err
	}

	if info, err := os.Stat(dir); err != nil {
		return nil, fmt.Errorf("-assets: %w", err)
	} else if !info.IsDir() {
		return nil, fmt.Errorf("-assets: %s is not a directory; name the one that holds it", dir)
	}
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		keep(filepath.Join(dir, name))
		return err
	})
	if err == nil && len(paths) == 0 {
		err = fmt.Errorf("-assets: there is no regular file under %s; name another directory, or leave the flag out", dir)
	}
	return paths, err
}
