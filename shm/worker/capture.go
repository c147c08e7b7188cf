package worker

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// The Go runtime catches a fatal signal, prints its name and every goroutine's
// stack, and exits with this code.
const goCrashCode = 2

// The runtime writes straight on after a line that the program has left unfinished, so
// these look for no start of a line. A tab comes before the later ones of nested panics.
var (
	crashLine  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^\t](panic: |fatal error: |SIG[A-Z]+: )`) })
	signalName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\[signal (SIG[A-Z]+): |(SIG[A-Z]+): .*\nPC=`) })
	signals    = map[string]syscall.Signal{
		"SIGSEGV": syscall.SIGSEGV, "SIGBUS": syscall.SIGBUS, "SIGFPE": syscall.SIGFPE, "SIGILL": syscall.SIGILL,
		"SIGABRT": syscall.SIGABRT, "SIGTRAP": syscall.SIGTRAP, "SIGQUIT": syscall.SIGQUIT,
	}
)

const excerptSize = 2 << 10

// A capture passes a worker's output on, and keeps two excerpts: the end, and the
// part around the runtime's last crash line. After a crash the end is only the
// stacks of idle goroutines.
type capture struct {
	relay

	mu         sync.Mutex
	end, crash []byte
}

func (c *capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	if c.end == nil {
		c.end = []byte("\n") // Something must come before a marker at the very start.
	}
	const longestMarker = 16 // A marker may be split between writes.
	from := max(len(c.end)-longestMarker, 0)
	c.end = append(c.end, p...)
	if found := crashLine().FindAllIndex(c.end[from:], -1); found != nil {
		rest := c.end[max(from+found[len(found)-1][0]-excerptSize/2, 0):]
		c.crash = slices.Clone(rest[:min(len(rest), excerptSize)])
	} else if c.crash != nil {
		c.crash = append(c.crash, p[:min(len(p), excerptSize-len(c.crash))]...)
	}
	c.end = slices.Delete(c.end, 0, max(len(c.end)-excerptSize, 0))
	c.mu.Unlock()
	c.pass(p)
	return len(p), nil
}

// last returns the excerpt that explains most, and any signal that the runtime
// caught, given whether the worker exited as the runtime does after a crash.
func (c *capture) last(crashed bool) (text string, caught syscall.Signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	excerpt := c.end
	if crashed && c.crash != nil {
		excerpt = c.crash
		if name := signalName().FindSubmatch(excerpt); name != nil {
			caught = signals[string(name[1])+string(name[2])]
		}
	}
	return strings.ToValidUTF8(string(bytes.TrimSpace(excerpt)), "?"), caught
}
