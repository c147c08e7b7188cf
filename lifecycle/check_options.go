package lifecycle

import (
	"path"
	"slices"
	"strings"
	"time"
)

// A CheckOption adjusts a leak check.
type CheckOption interface{ applyCheck(*checkConfig) }

type checkOption func(*checkConfig)

func (f checkOption) applyCheck(c *checkConfig) { f(c) }

type checkConfig struct {
	scopes, files, functions []string
	patience                 time.Duration
	steps                    int
}

func newCheckConfig(opts []CheckOption) checkConfig {
	c := checkConfig{patience: time.Second, steps: defaultSteps}
	for _, opt := range opts {
		if opt != nil {
			opt.applyCheck(&c)
		}
	}
	return c
}

// IgnoreScope leaves out the scopes and entries whose path matches pattern, and
// everything inside them. The pattern is a path such as "binding/cache", or a
// pattern of [path.Match] such as "*/cache".
func IgnoreScope(pattern string) CheckOption {
	return checkOption(func(c *checkConfig) { c.scopes = append(c.scopes, pattern) })
}

// IgnoreFile leaves out unowned descriptors and mappings of the files that
// match pattern or lie below a directory that does, and children that run such
// a program. The pattern is as for [IgnoreScope]; one without a slash, such as
// "*.log", is also tried on the file's base name.
func IgnoreFile(pattern string) CheckOption {
	return checkOption(func(c *checkConfig) { c.files = append(c.files, pattern) })
}

// IgnoreFunction leaves out whatever was created with the named function on the
// stack, or a function literal inside it. The name is as a report prints it,
// such as "binding.loadPlugins", with or without the import path, or that of
// a C function. It needs stacks, and so tracing or package ctrace.
func IgnoreFunction(name string) CheckOption {
	return checkOption(func(c *checkConfig) { c.functions = append(c.functions, name) })
}

// Patience sets how long a check that has found something keeps looking again,
// in case another goroutine is about to close it. The default is one second. A
// clean check never waits.
func Patience(d time.Duration) CheckOption {
	return checkOption(func(c *checkConfig) { c.patience = d })
}

func matches(pattern, name string) bool {
	ok, _ := path.Match(pattern, name) // a malformed pattern can still be equal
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

func (c *checkConfig) ignoresFile(file string) bool {
	return matchesTree(c.files, file) ||
		slices.ContainsFunc(c.files, func(pattern string) bool { return matches(pattern, path.Base(file)) })
}

func (c *checkConfig) ignoresStack(stack []Frame) bool {
	for _, name := range c.functions {
		for _, f := range stack {
			for _, full := range [...]string{f.Function, f.shortFunction()} {
				rest, ok := strings.CutPrefix(full, name)
				if ok && (rest == "" || strings.HasPrefix(rest, ".func") || rest[0] == '[' || rest[0] == '(') {
					return true
				}
			}
		}
	}
	return false
}
