//go:build !linux || tenure_posix

package leakcheck

import "path/filepath"

// OnLinux says that this is Linux's own back end, where every detector can run.
const OnLinux = false

// FilePatterns returns the patterns that stand for one which was given to IgnoreFile. The
// system names a file by its real path, and even the temporary folder seldom is one: on macOS
// /var is a link, and on Windows the name of the user may be a short one.
func FilePatterns(pattern string) []string {
	patterns := []string{filepath.ToSlash(pattern)}
	for dir, rest := filepath.Clean(pattern), ""; filepath.IsAbs(dir) && dir != filepath.Dir(dir); {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			return append(patterns, filepath.ToSlash(filepath.Join(resolved, rest)))
		}
		dir, rest = filepath.Dir(dir), filepath.Join(filepath.Base(dir), rest)
	}
	return patterns
}
