//go:build !tenure_posix

package census

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// Count is what the process held at one moment.
type Count struct {
	Descriptors int
	Mappings    int // of files and of shared memory
	Children    int
	Shared      int64 // bytes of shared memory that it has mapped
}

// A Ledger follows the counts through a run.
type Ledger struct{ Start, Peak, End Count }

// Open takes the count at the start.
func Open() (*Ledger, error) {
	// The Go runtime opens two descriptors when it first polls, and keeps them. A
	// pipe makes it do so before the count.
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(r.Close(), w.Close()); err != nil {
		return nil, err
	}
	c, err := Take()
	return &Ledger{c, c, c}, err
}

// Sample takes a count, which is the End until the next.
func (l *Ledger) Sample() error {
	c, err := Take()
	if err != nil {
		return fmt.Errorf("counting resources: %w", err)
	}
	p := l.Peak
	l.Peak = Count{max(p.Descriptors, c.Descriptors), max(p.Mappings, c.Mappings), max(p.Children, c.Children), max(p.Shared, c.Shared)}
	l.End = c
	return nil
}

// Settle takes the last count and prints the table. It returns an error unless
// the end equals the start.
func (l *Ledger) Settle(w io.Writer) error {
	if err := l.Sample(); err != nil {
		return err
	}
	const row = "%-8s%13v%10v%10v%15v\n"
	fmt.Fprintf(w, "\n"+row, "", "descriptors", "mappings", "children", "shared memory")
	for i, c := range []Count{l.Start, l.Peak, l.End} {
		fmt.Fprintf(w, row, [...]string{"start", "peak", "end"}[i], c.Descriptors, c.Mappings, c.Children, Bytes(c.Shared))
	}
	if l.End != l.Start {
		return errLeftBehind
	}
	fmt.Fprintln(w, "\nThe end equals the start.")
	return nil
}
