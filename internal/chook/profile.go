package chook

import (
	"errors"
	"io"
	"runtime"
)

// RateVariable is the environment variable that sets the rate of the C heap's profile.
const RateVariable = "TENURE_PROFILE_RATE"

// A Profiler samples the C heap. Unlike a Tracer, it costs little enough for a live program.
type Profiler interface {
	// SetRate sets the rate that the user asks for. If that is zero, whyOff is what Write returns.
	SetRate(bytes int, whyOff error)
	// Hold keeps sampling on, at that rate or a finer one, until release is called once. It
	// reports whether the user had it on already.
	Hold(bytes int) (release func(), wasOn bool)

	// Live returns the estimates for the sites that hold samples.
	Live() []SampledSite
	// Totals returns the allocator's own account. It locks each arena while it walks the
	// free chunks there.
	Totals() (HeapTotals, error)
	// Write writes the profile in pprof's format.
	Write(io.Writer) error
}

// A SampledSite is an estimate of what one stack holds.
type SampledSite struct {
	Blocks, Bytes int64
	Site          Site
}

// A Site is comparable. Naming its frames takes time and memory, and so is left until it is needed.
type Site interface{ Stack() Stack }

// HeapTotals are in bytes. They include pages that have never been touched.
type HeapTotals struct {
	InUse int64 // is in live blocks, with their headers
	Kept  int64 // has been freed, but not unmapped
}

// Profile is set while ctrace initialises, if that sees the heap.
var Profile Profiler

// FindProfiler returns Profile, or an error that says why there is none.
func FindProfiler() (Profiler, error) {
	switch {
	case Profile != nil:
		return Profile, nil
	case Imported:
		return nil, unsupported(Problem)
	case runtime.GOOS != "linux":
		return nil, unsupported("that takes ctrace, which needs Linux")
	}
	return nil, unsupported("the program lacks " + Import)
}

type unsupported string

func (u unsupported) Error() string { return string(u) }
func (unsupported) Unwrap() error   { return errors.ErrUnsupported }
