//go:build !tenure_posix

package leakcheck

// OnLinux says that this is Linux's own back end, where every detector can run.
const OnLinux = true

// FilePatterns returns the patterns that stand for one which was given to IgnoreFile.
func FilePatterns(pattern string) []string { return []string{pattern} }
