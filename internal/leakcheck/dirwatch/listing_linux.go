//go:build !tenure_posix

package dirwatch

import (
	"io/fs"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/sys"
)

// A listing is the names that a directory once had. It is never changed.
type listing struct {
	names          map[string]bool
	changed, taken time.Duration // are on the wall clock
}

// listings holds the latest of each directory, so that a quiet one is read once.
var listings struct {
	sync.Mutex
	latest map[sys.FileID]*listing
}

const mostListings = 4

func list(dir string) (*listing, error) {
	taken := wallClock()
	var st unix.Stat_t
	if err := unix.Stat(dir, &st); err != nil {
		return nil, &fs.PathError{Op: "stat", Path: dir, Err: err}
	}
	id, changed := sys.IDOf(&st), time.Duration(st.Ctim.Nano())
	listings.Lock()
	defer listings.Unlock()
	// A change within one tick of the last would have left the timestamp as it was.
	old := listings.latest[id]
	if old != nil && old.changed == changed && isWellBefore(changed, old.taken) {
		return old, nil
	}
	names, err := readNames(dir)
	if err != nil {
		return nil, err
	}
	if listings.latest == nil || old == nil && len(listings.latest) == mostListings {
		listings.latest = map[sys.FileID]*listing{}
	}
	listings.latest[id] = &listing{names, changed, taken}
	return listings.latest[id], nil
}

func readNames(dir string) (map[string]bool, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close() //nolint:errcheck // It was opened for reading.
	all, err := f.Readdirnames(0)
	names := make(map[string]bool, len(all))
	for _, name := range all {
		names[name] = true
	}
	return names, err
}

// isWellBefore reports whether a file's timestamp is earlier than a moment by more than a
// tick of the file system's clock.
func isWellBefore(stamp, moment time.Duration) bool {
	tick := 20 * time.Millisecond
	if stamp%time.Second == 0 {
		tick = 2 * time.Second
	}
	return stamp+tick < moment
}

// wallClock asks the kernel, because testing/synctest fakes time.Now.
func wallClock() time.Duration {
	var now unix.Timeval
	_ = unix.Gettimeofday(&now) // The argument is valid.
	return time.Duration(now.Nano())
}
