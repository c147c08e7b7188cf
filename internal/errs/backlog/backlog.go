// Package backlog keeps errors that have no caller to go to yet.
package backlog

import (
	"fmt"

	"go.uber.org/multierr"
)

// maxKept bounds Errors, so that a program that never collects it cannot fill
// its memory.
const maxKept = 8

// Errors keeps the first eight, and counts the rest. The zero value is empty.
// Its owner does the locking.
type Errors struct {
	kept    []error
	dropped int
}

// Add keeps or counts err, unless it is nil.
func (b *Errors) Add(err error) {
	switch {
	case err == nil:
	case len(b.kept) < maxKept:
		b.kept = append(b.kept, err)
	default:
		b.dropped++
	}
}

// Take empties b. Those that were only counted read "and 12 more " and then what,
// such as "sent calls failed".
func (b *Errors) Take(what string) error {
	err := multierr.Combine(b.kept...)
	if b.dropped > 0 {
		err = multierr.Append(err, fmt.Errorf("and %d more %s", b.dropped, what))
	}
	*b = Errors{}
	return err
}
