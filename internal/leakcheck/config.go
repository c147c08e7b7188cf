package leakcheck

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/origin"
)

// A Config holds the options of a check. Package lifecycle documents them.
type Config struct {
	Scopes, Files, Functions []string // are to be ignored
	Also, Without            []Kind
	Patience                 time.Duration
	Steps                    int

	// Forgives reports whether some leaks are all expected, and so are not worth a wait. It may be nil.
	Forgives func([]Leak) bool `json:"-"`
}

// Defaults returns the Config of a check with no options.
func Defaults() Config { return Config{Patience: time.Second, Steps: 1200} }

// severity returns what becomes of a kind under these options.
func (c *Config) severity(kind Kind) severity {
	switch {
	case slices.Contains(c.Without, kind):
		return onRequest
	case slices.Contains(c.Also, kind):
		return failing
	}
	return wordingOf(kind).severity
}

// Kinds lists them all.
func Kinds() (kinds []Kind) {
	for _, d := range detectors {
		kinds = slices.AppendSeq(kinds, maps.Keys(d.kinds))
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

// unknownKinds returns a note for each kind in the options that no detector has.
func (c *Config) unknownKinds() (notes []string) {
	for _, kind := range slices.Concat(c.Also, c.Without) {
		if wordingOf(kind).advice == "" {
			notes = append(notes, fmt.Sprintf("there is no kind of leak called %q; pass one of the LeakKind constants", kind))
		}
	}
	return notes
}

func (c *Config) ignores(it item) bool {
	return c.severity(it.kind) == onRequest || matchesTree(c.Scopes, it.scope) || c.ignoresFile(it.file) || c.ignoresStack(it.stack)
}

func matches(pattern, name string) bool {
	ok, _ := path.Match(pattern, name) // A malformed pattern can still be equal.
	return ok || pattern == name
}

// matchesTree reports whether name, or a directory above it, matches a pattern.
func matchesTree(patterns []string, name string) bool {
	for _, pattern := range patterns {
		pattern = strings.TrimSuffix(pattern, "/")
		for end := len(name); end > 0; end = strings.LastIndexByte(name[:end], '/') {
			if matches(pattern, name[:end]) {
				return true
			}
		}
	}
	return false
}

func (c *Config) ignoresFile(file string) bool {
	file = filepath.ToSlash(file)
	return file != "" && (matchesTree(c.Files, file) ||
		slices.ContainsFunc(c.Files, func(pattern string) bool { return matches(pattern, path.Base(file)) }))
}

func (c *Config) ignoresStack(stack []origin.Frame) bool {
	return len(c.Functions) > 0 && (c.ignoresFrame(stack) || c.ignoresFrame(chook.NameStatics(stack)))
}

func (c *Config) ignoresFrame(stack []origin.Frame) bool {
	for _, name := range c.Functions {
		for _, f := range stack {
			for _, full := range [...]string{f.Function, f.ShortFunction()} {
				rest, ok := strings.CutPrefix(full, name)
				if ok && (rest == "" || strings.HasPrefix(rest, ".func") || rest[0] == '[' || rest[0] == '(') {
					return true
				}
			}
		}
	}
	return false
}
