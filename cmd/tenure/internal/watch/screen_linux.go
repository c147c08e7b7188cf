//go:build !tenure_posix

package watch

import (
	"cmp"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	enterScreen = "\x1b[?1049h\x1b[?25l" // This switches to the alternate screen, and hides the cursor.
	leaveScreen = "\x1b[?25h\x1b[?1049l"
	home        = "\x1b[H"
	eraseLine   = "\x1b[2K"
	eraseBelow  = "\x1b[J"
)

// A screen shows a table that refreshes in place. It changes none of the terminal's line settings.
type screen struct {
	out     *os.File
	entered bool
}

func isTerminal(f *os.File) bool {
	_, err := unix.IoctlGetTermios(int(f.Fd()), unix.TCGETS)
	return err == nil && os.Getenv("TERM") != "dumb"
}

// table fits the window as it is now. It spares the last column, where the cursor would wrap.
func (s *screen) table(t target, h *history) []string {
	size, err := unix.IoctlGetWinsize(int(s.out.Fd()), unix.TIOCGWINSZ)
	if err != nil {
		size = &unix.Winsize{}
	}
	return table(t, h, int(cmp.Or(size.Col, 80))-1, int(cmp.Or(size.Row, 24)))
}

func (s *screen) show(t target, h *history) error {
	frame := home + eraseLine + strings.Join(s.table(t, h), "\r\n"+eraseLine) + eraseBelow
	if !s.entered {
		frame, s.entered = enterScreen+frame, true
	}
	_, err := s.out.WriteString(frame)
	return err
}

// finish prints the last table again, since the alternate screen takes its own away.
func (s *screen) finish(t target, h *history, rep report) error {
	_, err := s.out.WriteString(strings.Join(s.table(t, h), "\n") + "\n\n" + rep.text(t))
	return err
}

func (s *screen) leave() {
	if s.entered {
		s.entered = false
		_, _ = s.out.WriteString(leaveScreen) // A terminal that has gone needs no repair.
	}
}

// suspend acts on Ctrl-Z, and returns when the process is continued.
func (s *screen) suspend() {
	s.leave()
	// Sent to this very thread, the signal takes effect before another table can be drawn.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGSTOP) // A process may always signal itself.
}
