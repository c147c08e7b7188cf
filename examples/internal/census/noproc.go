//go:build !linux || tenure_posix

package census

import (
	"errors"
	"fmt"
	"io"
	"runtime"

	"github.com/tenure/tenure/lifecycle"
)

// A Ledger follows a run with a leak check.
type Ledger struct{ check *lifecycle.Check }

// Open begins the check.
func Open() (*Ledger, error) { return &Ledger{lifecycle.StartCheck()}, nil }

// Sample does nothing, since a check has no peak.
func (*Ledger) Sample() error { return nil }

// Settle ends the check. It returns an error if something has leaked.
func (l *Ledger) Settle(w io.Writer) error {
	fmt.Fprintln(w, "\nThere is no /proc to count from, so the leak checker has compared scopes and descriptors.")
	if report := l.check.Finish(); !report.Clean() {
		first := report.Leaks[0]
		return fmt.Errorf("%w, such as the %s %q", errLeftBehind, first.Kind, first.Names)
	}
	fmt.Fprintln(w, "\nThe end equals the start.")
	return nil
}

// Find needs Linux.
func Find(string, string) ([]int, error) {
	return nil, fmt.Errorf("%w: this example finds processes in /proc, so it needs Linux", errors.ErrUnsupported)
}

// Command returns only the number of a process.
func Command(pid int) string { return fmt.Sprint("process ", pid) }

// PrivateMemory returns the bytes that Go's runtime holds.
func PrivateMemory() (int64, error) {
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.Sys - m.HeapReleased), nil
}
