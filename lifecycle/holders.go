package lifecycle

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/units"
)

// An overrun says why a charge was refused.
type overrun struct {
	budget *budget
	field  units.Field
	used   units.Amounts
	extra  int64
}

// explain turns o, which may be nil, into an error. No scope is locked.
func (o *overrun) explain() error {
	if o == nil {
		return nil
	}
	b, f := o.budget, o.field
	return fmt.Errorf("%w: scope %s allows %s (%s), holds %s and is asked for %s more%s; close what is no longer needed, or raise the limit",
		ErrLimit, b.scope.Path(), f.Amount(max(b.max.amounts()[f], 0)), f.Name(), f.Amount(o.used[f]), f.Amount(o.extra), o.largestHolders())
}

// sampleSize is how many resources a refusal looks at, if they are like the rest.
const sampleSize = 500

// largestHolders is Scope.largestHolders for a full scope, which may refuse again and
// again, and so must not be walked whole each time. A sample does if it would account
// for half of what is held, were the rest like it. If it would not, a few large
// holders lie elsewhere. The largest of those is put into the next sample.
func (o *overrun) largestHolders() string {
	b, held := o.budget, o.used[units.Resources]
	c := b.sample(o.field)
	typical := c.sum > 0 && float64(c.sum)/float64(c.resources) >= float64(o.used[o.field])/float64(held)/2
	if typical && c.resources < held {
		return c.clause("largest holders in a sample of " + units.Count(c.resources, "resource"))
	}
	c = b.scope.census(o.field)
	budgets.Lock()
	b.heaviest = c.heaviest
	budgets.Unlock()
	return c.clause("largest holders")
}

func (b *budget) sample(f units.Field) *census {
	c := &census{field: f}
	budgets.Lock()
	heaviest := b.heaviest
	budgets.Unlock()
	heaviest.ifLive(func(e *entry) {
		if e.scope().isWithin(b.scope) {
			c.count(e)
		}
	})
	left := sampleSize
	b.scope.newestResources(sampleSize, func(e *entry) bool {
		if e.handle() != heaviest {
			c.count(e)
		}
		left--
		return left > 0
	})
	return c
}

// explainShortage adds advice to an error that means the kernel has run out.
func (s *scope) explainShortage(err error) error {
	root := func() *scope {
		for s.self.parent() != nil {
			s = s.self.parent()
		}
		return s
	}
	switch _, marked := err.(verbatim); { //nolint:errorlint // This is as in callError.
	case marked:
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return fmt.Errorf("%w%s; close what is no longer needed, or %s", err, root().largestHolders(units.FDs), sys.Remedy.Descriptors)
	case errors.Is(err, syscall.ENOMEM):
		return fmt.Errorf("%w%s%s; ask for less, close what is no longer needed, or %s",
			err, root().largestHolders(units.MemoryBytes), root().largestHolders(units.Mappings), sys.Remedy.Memory)
	case errors.Is(err, syscall.ENOSPC):
		return fmt.Errorf("%w%s%s; ask for less, or free space on that file system",
			err, root().largestHolders(units.MemoryBytes), root().largestHolders(units.FileBytes))
	}
	return err
}

// largestHolders names the paths under s that hold the most of f, as a clause
// to add to an error. It is empty if none holds any.
func (s *scope) largestHolders(f units.Field) string { return s.census(f).clause("largest holders") }

func (s *scope) census(f units.Field) *census {
	c := &census{field: f}
	for e := range s.resources {
		c.count(e)
	}
	return c
}

// A census sums one field of the resources that it is shown, by name and scope.
type census struct {
	field  units.Field
	tally  tally
	byName map[holder]int64

	sum, resources, most int64
	heaviest             Handle
}

type holder struct {
	scope *scope
	name  string
}

// count adds e, which is locked.
func (c *census) count(e *entry) {
	amounts := c.tally.count(e.weight()).amounts()
	c.resources = units.Sum(c.resources, amounts[units.Resources])
	n := amounts[c.field]
	if n == 0 {
		return
	}
	if c.byName == nil {
		c.byName = map[holder]int64{}
	}
	key := holder{e.scope(), e.name}
	c.byName[key], c.sum = units.Sum(c.byName[key], n), units.Sum(c.sum, n)
	if n > c.most {
		c.most, c.heaviest = n, e.handle()
	}
}

func (c *census) clause(title string) string {
	// Scopes of one name count as one, so each gets a number that stands for its path.
	type step struct {
		parent int
		name   string
	}
	numbers, steps := map[*scope]int{nil: 0}, map[step]int{}
	number := func(s *scope) int {
		var unknown []*scope
		n, known := numbers[s]
		for ; !known; n, known = numbers[s] {
			unknown, s = append(unknown, s), s.self.parent()
		}
		for _, s := range slices.Backward(unknown) {
			key := step{n, s.self.name}
			n = cmp.Or(steps[key], len(steps)+1)
			steps[key], numbers[s] = n, n
		}
		return n
	}
	byPath, example := map[step]int64{}, map[step]*scope{}
	for h, n := range c.byName {
		key := step{number(h.scope), h.name}
		byPath[key], example[key] = units.Sum(byPath[key], n), h.scope
	}
	if len(byPath) == 0 {
		return ""
	}
	largest := slices.SortedFunc(maps.Keys(byPath), func(a, b step) int {
		return cmp.Or(cmp.Compare(byPath[b], byPath[a]), cmp.Compare(example[a].self.name, example[b].self.name), cmp.Compare(a.name, b.name))
	})
	var parts []string
	for _, key := range largest[:min(len(largest), 3)] {
		parts = append(parts, fmt.Sprintf("%s (%s)", example[key].pathTo(key.name), c.field.Amount(byPath[key])))
	}
	return "; " + title + ": " + strings.Join(parts, ", ")
}
