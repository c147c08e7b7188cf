package worker

import (
	"bytes"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// The Go runtime catches a fatal signal, prints its name and every goroutine's
// stack, and exits with this code.
const goCrashCode = 2

var (
	crashLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^(panic: |fatal error: |SIG[A-Z]+: )`)
	})
	signalName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^(?:\[signal )?(SIG[A-Z]+): `) })
	signals    = map[string]syscall.Signal{
		"SIGSEGV": syscall.SIGSEGV, "SIGBUS": syscall.SIGBUS, "SIGFPE": syscall.SIGFPE, "SIGILL": syscall.SIGILL,
		"SIGABRT": syscall.SIGABRT, "SIGTRAP": syscall.SIGTRAP, "SIGQUIT": syscall.SIGQUIT,
	}
)

// A capture passes a worker's output on, and keeps the end of it.
type capture struct {
	to io.Writer

	mu  sync.Mutex
	buf []byte
}

const (
	captureSize = 64 << 10 // enough to reach back over a crash's tracebacks
	excerptSize = 1 << 10
)

func (c *capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	c.buf = append(c.buf, p...)
	c.buf = slices.Delete(c.buf, 0, max(len(c.buf)-captureSize, 0))
	c.mu.Unlock()
	_, _ = c.to.Write(p) // a closed stderr is no reason to stop keeping it
	return len(p), nil
}

// last returns the end of the output. After a crash it is the part around the
// runtime's first line, since the end is only the stacks of idle goroutines.
func (c *capture) last() (text string, caught syscall.Signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	middle := max(len(c.buf)-excerptSize, 0)
	if found := crashLine().FindAllIndex(c.buf, -1); found != nil {
		middle = found[len(found)-1][0]
	}
	excerpt := c.buf[max(middle-excerptSize, 0):min(middle+excerptSize, len(c.buf))]
	if name := signalName().FindSubmatch(c.buf[middle:]); name != nil {
		caught = signals[string(name[1])]
	}
	return strings.ToValidUTF8(string(bytes.TrimSpace(excerpt)), "?"), caught
}
