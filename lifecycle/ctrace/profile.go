package ctrace

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/tenure/tenure/internal/chook"
)

// SetProfileRate turns on the profile of the C heap, with one sample for about that many
// bytes allocated. A rate of 512 << 10 suits a live program, and 1 records every block.
// The environment variable TENURE_PROFILE_RATE, in bytes, sets it as the program starts.
//
// The profile knows only the blocks that are allocated while it is on. The rate may be
// changed at any time, and earlier samples keep their weight. Zero, which is the default,
// or less turns the profile off and discards it.
//
// Where ctrace cannot see the heap this does nothing, and [WriteHeapProfile] says why.
func SetProfileRate(bytes int) {
	setRate(bytes, fmt.Errorf("its rate is %d; %s", bytes, howToProfile))
}

// WriteHeapProfile writes the profile of the C heap for go tool pprof, which needs no
// binary to read it. Each stack leads from the allocator's caller out through C and on
// into Go. The sample types are inuse_space, inuse_objects, alloc_space and alloc_objects,
// and are estimates for the whole heap.
//
// It fails if the rate is zero. Without cgo or glibc, or with another allocator, the error
// matches [errors.ErrUnsupported].
func WriteHeapProfile(w io.Writer) error {
	p, err := chook.FindProfiler()
	switch {
	case w == nil:
		err = errors.New("the writer is nil; pass a file or a buffer")
	case err == nil:
		err = p.Write(w)
	}
	if err != nil {
		return fmt.Errorf("write the C heap's profile: %w", err)
	}
	return nil
}

const howToProfile = "set " + chook.RateVariable + "=524288, or call ctrace.SetProfileRate(512 << 10), before the program allocates"

func setRate(bytes int, whyOff error) {
	if chook.Profile != nil {
		chook.Profile.SetRate(max(bytes, 0), whyOff)
	}
}

// profileFromEnvironment keeps a mistake for WriteHeapProfile to tell, since an import must
// neither print nor end the program.
func profileFromEnvironment() {
	text := os.Getenv(chook.RateVariable)
	bytes, err := strconv.Atoi(text)
	if text != "" && err != nil {
		setRate(0, fmt.Errorf("%s is %q, which is not a number of bytes; %s", chook.RateVariable, text, howToProfile))
		return
	}
	SetProfileRate(bytes)
}
