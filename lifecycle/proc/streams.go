package proc

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/wait"
)

const (
	tailSize = 4 << 10

	// How long Close waits for the caller's Writer, and for a Reader, which
	// can block for reasons of its own and cannot be woken.
	writerPatience = time.Second
	readerPatience = 50 * time.Millisecond
)

// streams copies between a command and those of its Stdin, Stdout and Stderr
// that are not files. os/exec's own copying waits for the end of each pipe,
// which never comes while a stray descendant holds it.
type streams struct {
	childEnds []*os.File
	outputs   []output
	input     *os.File
	source    io.Reader
	tail      tail

	copying   atomic.Int32 // counts the outputs that are still being copied
	copied    wait.Event   // is set when none is, or Close has given up on them
	inputDone *wait.Event  // is nil unless the input is being copied

	mu  sync.Mutex
	err error // is the first error from the caller's Reader or Writers
}

type output struct {
	pipe *os.File
	to   io.Writer // may be nil
	keep bool      // says that it is stderr, whose end is kept
}

func isFile(stream any) bool { _, ok := stream.(*os.File); return ok }

func needsPipe(stream any) bool { return stream != nil && !isFile(stream) }

// oneOutput reports whether Stdout and Stderr are the same Writer, which must
// then see one pipe, and so one Write at a time.
func oneOutput(cmd *exec.Cmd) bool {
	return needsPipe(cmd.Stdout) && reflect.ValueOf(cmd.Stdout).Comparable() && cmd.Stdout == cmd.Stderr
}

func countPipes(cmd *exec.Cmd) (n int) {
	for _, piped := range [...]bool{needsPipe(cmd.Stdin), needsPipe(cmd.Stdout) && !oneOutput(cmd), !isFile(cmd.Stderr)} {
		if piped {
			n++
		}
	}
	return n
}

// A direction says which end of a pipe a child gets.
type direction bool

const toChild, fromChild direction = true, false

// open replaces cmd's streams with pipes.
func (s *streams) open(cmd *exec.Cmd) error {
	joined := oneOutput(cmd)
	if !isFile(cmd.Stderr) {
		if err := s.openOutput(&cmd.Stderr, true); err != nil {
			return err
		}
	}
	if joined {
		cmd.Stdout = cmd.Stderr
	} else if needsPipe(cmd.Stdout) {
		if err := s.openOutput(&cmd.Stdout, false); err != nil {
			return err
		}
	}
	if needsPipe(cmd.Stdin) {
		r, w, err := newPipe(toChild)
		if err != nil {
			return err
		}
		s.childEnds, s.input, s.source, cmd.Stdin = append(s.childEnds, r), w, cmd.Stdin, r
	}
	return nil
}

func (s *streams) openOutput(stream *io.Writer, keep bool) error {
	r, w, err := newPipe(fromChild)
	if err == nil {
		s.childEnds, s.outputs, *stream = append(s.childEnds, w), append(s.outputs, output{r, *stream, keep}), w
	}
	return err
}

func (s *streams) closeChildEnds() {
	for _, f := range s.childEnds {
		_ = f.Close() // Nothing was written through it.
	}
	s.childEnds = nil
}

func descriptors(files ...*os.File) (fds []int) {
	for _, f := range files {
		if raw, err := f.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { fds = append(fds, int(fd)) }) // It fails once the file is closed.
		}
	}
	return fds
}

func (s *streams) pipes() (pipes []*os.File) {
	for _, o := range s.outputs {
		pipes = append(pipes, o.pipe)
	}
	if s.input != nil {
		pipes = append(pipes, s.input)
	}
	return pipes
}

func (s *streams) start() {
	if len(s.outputs) == 0 {
		s.copied.Set()
	}
	s.copying.Store(int32(len(s.outputs)))
	for _, o := range s.outputs {
		go func() {
			defer func() {
				if s.copying.Add(-1) == 0 {
					s.copied.Set()
				}
			}()
			s.copyOutput(o)
		}()
	}
}

// feed starts on the input, which must not be consumed for a command that fails
// to start.
func (s *streams) feed() {
	if s.input != nil {
		s.inputDone = &wait.Event{Remote: true}
		go s.copyInput()
	}
}

func (s *streams) copyInput() {
	defer s.inputDone.Set()
	defer s.input.Close()                                     //nolint:errcheck // may be closed already
	_, err := io.Copy(struct{ io.Writer }{s.input}, s.source) // Hiding ReadFrom keeps a Write's error as it is.
	// A command need not read all of its input.
	if write := new(fs.PathError); errors.As(err, &write) && write.Path == s.input.Name() && write.Op == "write" {
		return
	}
	s.fail(err)
}

// copyOutput reads on after the Writer has failed, so that the command never
// blocks on a full pipe.
func (s *streams) copyOutput(o output) {
	buf := make([]byte, 512) // Most commands say little.
	for left := -1; left != 0; {
		n, err := o.pipe.Read(buf)
		if left > 0 {
			left = max(left-n, 0)
		}
		if o.keep {
			s.tail.write(buf[:n])
		}
		if o.to != nil && n > 0 {
			if _, err := o.to.Write(buf[:n]); err != nil {
				s.fail(err)
				o.to = nil
			}
		}
		if n == len(buf) && n < 32<<10 {
			buf = make([]byte, 32<<10)
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			// The tree is gone. Take what it wrote, and no more.
			_ = o.pipe.SetReadDeadline(time.Time{}) // It fails only if the pipe is closed, as Read then does.
			left = buffered(o.pipe)
		} else if err != nil {
			return
		}
	}
}

func (s *streams) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = err
	}
}

func (s *streams) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// flush has the copying deliver what is left in the pipes, and end. The tree is gone.
func (s *streams) flush() {
	for _, o := range s.outputs {
		_ = o.pipe.SetReadDeadline(time.Unix(1, 0)) // It fails only if the pipe is closed.
	}
}

// awaitOutput waits for a flush, and returns an error if that takes too long.
func (s *streams) awaitOutput() error {
	if s.copied.WaitUpTo(writerPatience) {
		return nil
	}
	return fmt.Errorf("output was dropped, because a Write to cmd.Stdout or cmd.Stderr blocked for %v; keep reading from it until Close returns",
		writerPatience)
}

// abandonOutput ends every wait for the output. dropped is from awaitOutput.
func (s *streams) abandonOutput(dropped error) {
	s.fail(dropped)
	s.copied.Set()
}

// close closes the pipes.
func (s *streams) close() (err error) {
	for _, f := range s.pipes() {
		if failed := f.Close(); !errors.Is(failed, os.ErrClosed) {
			err = multierr.Append(err, failed)
		}
	}
	if s.inputDone != nil {
		s.inputDone.WaitUpTo(readerPatience)
	}
	return err
}

// A tail keeps the last bytes written to it.
type tail struct {
	mu  sync.Mutex
	buf []byte
}

func (t *tail) write(p []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p = p[max(len(p)-tailSize, 0):]
	t.buf = append(slices.Delete(t.buf, 0, max(len(t.buf)+len(p)-tailSize, 0)), p...)
}

func (t *tail) bytes() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.buf)
}

// lastWords returns the end of stderr as a clause for an error, or nothing.
func (s *streams) lastWords() string { return quoteOutput(s.tail.bytes()) }

func quoteOutput(output []byte) string {
	if last := strings.TrimSpace(strings.ToValidUTF8(string(output), "?")); last != "" {
		return "; its last output:\n" + last
	}
	return ""
}
