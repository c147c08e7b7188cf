package lifecycle

import (
	"time"

	"github.com/tenure/tenure/internal/leakcheck"
)

// A CheckOption adjusts a leak check.
type CheckOption interface{ applyCheck(*checkConfig) }

type checkOption func(*checkConfig)

func (f checkOption) applyCheck(c *checkConfig) { f(c) }

type checkConfig leakcheck.Config

func newCheckConfig(opts []CheckOption) leakcheck.Config {
	c := checkConfig(leakcheck.Defaults())
	for _, opt := range opts {
		if opt != nil {
			opt.applyCheck(&c)
		}
	}
	return leakcheck.Config(c)
}

// IgnoreScope leaves out the scopes and entries whose path matches pattern, and
// everything inside them. The pattern is a path such as "binding/cache", or a
// pattern of [path.Match] such as "*/cache".
func IgnoreScope(pattern string) CheckOption {
	return checkOption(func(c *checkConfig) { c.Scopes = append(c.Scopes, pattern) })
}

// IgnoreFile leaves out unowned descriptors and mappings of the files that
// match pattern or lie below a directory that does, and children that run such
// a program. The pattern is as for [IgnoreScope]; one without a slash, such as
// "*.log", is also tried on the file's base name. On Windows a backslash is a
// separator, and not an escape.
func IgnoreFile(pattern string) CheckOption {
	return checkOption(func(c *checkConfig) { c.Files = append(c.Files, leakcheck.FilePatterns(pattern)...) })
}

// IgnoreFunction leaves out whatever was created with the named function on the
// stack, or a function literal inside it. The name is as a report prints it,
// such as "binding.loadPlugins", with or without the import path, or that of
// a C function. It covers only what a report would give a stack for.
func IgnoreFunction(name string) CheckOption {
	return checkOption(func(c *checkConfig) { c.Functions = append(c.Functions, name) })
}

// Also makes leaks of these kinds fail the check. It is for those that are not
// looked for by default, [LeakGoroutine] and [LeakTempFile], and for those that are
// otherwise notes: [LeakCollected], [LeakRunningThread] and [LeakDoubling].
//
// Outside Linux, a kind that the system cannot look for fails the test, and is an error
// that matches [errors.ErrUnsupported] from [CheckGrowth] and [Watch]. [StartCheck] has
// only its notes to say so.
func Also(kinds ...LeakKind) CheckOption {
	return checkOption(func(c *checkConfig) { c.Also = append(c.Also, convert(kinds, LeakKind.internal)...) })
}

// IgnoreKind turns these kinds off, as leaks and as notes. It wins over [Also].
func IgnoreKind(kinds ...LeakKind) CheckOption {
	return checkOption(func(c *checkConfig) { c.Without = append(c.Without, convert(kinds, LeakKind.internal)...) })
}

// Patience sets how long a check that has found something keeps looking again,
// in case another goroutine is about to close it. The default is one second. A
// clean check never waits.
func Patience(d time.Duration) CheckOption {
	return checkOption(func(c *checkConfig) { c.Patience = d })
}

// Steps sets how many times a growth check calls its function. The default is
// 1,200. Take fewer for a slow step, and more for a cache that is still filling in
// the last eighth. It takes 3 to judge at all, and 600 to find a leak that comes
// once in 200 steps.
func Steps(n int) CheckOption { return checkOption(func(c *checkConfig) { c.Steps = n }) }
