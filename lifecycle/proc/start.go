package proc

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/rank"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
)

// An Option configures a process.
type Option interface{ apply(*config) }

type option func(*config)

func (f option) apply(c *config) { f(c) }

type config struct {
	grace  time.Duration
	plain  bool
	noRank bool

	standIns map[syscall.Signal]syscall.Signal
	cpu      *int

	forService string // is the name of an option that only a service takes
	listens    bool
	unix       bool
	socketPath string
	ready      func(context.Context, *Service) error
}

func init() {
	unexported.StandIns = func(m map[syscall.Signal]syscall.Signal) any { return option(func(c *config) { c.standIns = m }) }
	unexported.OnCPU = func(cpu int) any { return option(func(c *config) { c.cpu = &cpu }) }
}

func newConfig(opts []Option) *config {
	c := &config{grace: 2 * time.Second}
	for _, opt := range opts {
		if opt != nil {
			opt.apply(c)
		}
	}
	return c
}

func (c *config) validate() error {
	if c.grace < 0 {
		return fmt.Errorf("the grace period is %v; it must be zero or more", c.grace)
	}
	if c.forService != "" && !c.listens {
		return fmt.Errorf("option %s is for services; use StartService", c.forService)
	}
	return nil
}

// Grace sets how long Close waits between SIGTERM and SIGKILL. The default is
// two seconds.
func Grace(d time.Duration) Option { return option(func(c *config) { c.grace = d }) }

// NotARank keeps the command from passing for a rank of this program's MPI job. It leaves out
// of its environment what mpirun or srun has put there, without which a command that links MPI
// would die in MPI_Init, and could hang the job. What the caller has appended to cmd.Env stays.
// Outside such a job it does nothing.
func NotARank() Option { return option(func(c *config) { c.noRank = true }) }

// Start starts cmd as a process that belongs to s.
//
// It takes cmd over, even on error: do not call cmd.Start or cmd.Wait. What is
// set on cmd keeps its meaning: Dir, Env, ExtraFiles, SysProcAttr, the streams,
// and the context of exec.CommandContext with Cancel and WaitDelay. The pipes
// from StdoutPipe and StderrPipe stay readable after the exit, until Close.
//
// No descendant survives Close or the death of this program: see [Guarantee].
// The command gets a process group of its own, so the terminal's Ctrl-C reaches
// only this program. One that reads the terminal needs SysProcAttr.Foreground.
// On macOS the group's id is the command's pid only with SysProcAttr.Setpgid.
func Start(s *lifecycle.Scope, cmd *exec.Cmd, opts ...Option) (*Process, error) {
	return start(context.Background(), s, cmd, newConfig(opts))
}

// start is Start, given up if ctx has ended, or ends while the scope's thread is busy or
// the supervisor does not answer.
func start(ctx context.Context, s *lifecycle.Scope, cmd *exec.Cmd, c *config) (*Process, error) {
	switch {
	case cmd == nil:
		return nil, errors.New("start: the command is nil; make one with exec.Command")
	case cmd.Process != nil:
		return nil, fmt.Errorf("start %s: the command has already been started; make a new one for each process", cmd.Path)
	}
	p := &Process{name: filepath.Base(cmd.Path), grace: c.grace, standIns: c.standIns}
	p.command = &command{Cmd: cmd, cpu: c.cpu, gone: &p.gone}
	for _, e := range []*wait.Event{&p.gone, &p.finished, &p.streams.copied, &p.command.started} {
		e.Remote = true
	}
	// The start may run outside the caller's bubble: at the scope's origin, or on its thread.
	p.command.carryContext()
	givenUp := new(wait.Event)
	defer givenUp.Set() // A bubble goes on looking at an event until it is set.
	for _, ctx := range []context.Context{ctx, contextOf(cmd)} {
		defer wait.OnExit(wait.Exits{Context: ctx}, givenUp.SetCause)() //nolint:errcheck // it is the cause of givenUp
	}
	origin := wait.OriginOf(s)
	if needsPipe(cmd.Stdin) || needsPipe(cmd.Stdout) || needsPipe(cmd.Stderr) {
		origin = wait.Here() // The caller's Reader or Writer may use the bubble's channels.
	}
	open := func() (*Process, error) {
		return p, origin.Do(func() error {
			// A bubble would not see the scope close while its clock stands still for this call.
			defer wait.OnExit(wait.Exits{Owners: [2]wait.Owner{s}}, givenUp.SetCause)() //nolint:errcheck // as above
			return p.start(c, givenUp)
		})
	}
	err := c.validate()
	if err == nil && ctx != nil {
		err = ctx.Err()
	}
	if err != nil {
		err = fmt.Errorf("start %s: %w", p.name, err)
	} else {
		cost := lifecycle.Usage{Processes: 1, FDs: treeFDs(c) + countPipes(cmd)}
		p.ref, err = lifecycle.Acquire(s, p.name, open, (*Process).release, lifecycle.Cost(cost), lifecycle.Interrupt(p.kill),
			unexported.GiveUpOn(givenUp.Context()).(lifecycle.OwnOption))
	}
	if err != nil {
		p.command.abandon(err)
		return nil, err
	}
	p.handedOut.Store(true)
	backing := p.tree.backing()
	backing.FDs = append(backing.FDs, descriptors(p.streams.pipes()...)...)
	p.Handle().SetBacking(backing)
	return p, nil
}

func (p *Process) start(c *config, givenUp *wait.Event) error {
	p.done = make(chan struct{})
	p.closeDone = sync.OnceFunc(func() { close(p.done) })
	restore := p.command.borrow(p.kill)
	defer restore()
	if c.noRank {
		if p.command.Env == nil {
			p.command.Env = p.command.Environ()
		}
		p.command.Env = rank.Strip(p.command.Env, os.Environ())
	}
	err := p.streams.open(p.command.Cmd)
	if err == nil && c.listens {
		err = p.listen(c)
	}
	p.streams.start() // This comes before the spawn, to hear a supervisor that fails.
	if err == nil {
		err = p.spawn(c, givenUp)
	}
	p.streams.closeChildEnds()
	_ = p.socket.closeFile() // The service has its copy.
	if err != nil {
		p.gone.Set()
		p.streams.flush()
		dropped := p.streams.awaitOutput()
		if errors.Is(err, errSupervisorLost) {
			err = fmt.Errorf("%w%s", err, p.streams.lastWords())
		}
		return multierr.Combine(explainStart(err), dropped, p.streams.close(), p.socket.close())
	}
	p.streams.feed()
	return nil
}

func (p *Process) listen(c *config) (err error) {
	if c.unix {
		p.socket, err = listenUnix(c.socketPath)
	} else {
		p.socket, err = listenTCP(0)
	}
	if err != nil {
		return err
	}
	return p.socket.passTo(p.command.Cmd)
}

// adopt records the started tree, which someone must then watch.
func (p *Process) adopt(t tree, pid int) {
	p.pid = pid
	p.mu.Lock()
	p.tree = t
	doomed := p.doomed
	p.mu.Unlock()
	if doomed {
		_ = t.kill() // The release tries again, and reports.
	}
}

var errSupervisorLost = errors.New("before it started the command")

// These are codes of Windows. No errno is so high.
const (
	errBadProgram   = syscall.Errno(193) // This is ERROR_BAD_EXE_FORMAT.
	errBadDirectory = syscall.Errno(267) // This is ERROR_DIRECTORY, which a missing cmd.Dir gives.
)

// explainStart adds the remedy to an error that has one.
func explainStart(err error) error {
	var remedy string
	switch {
	case errors.Is(err, exec.ErrNotFound):
		remedy = "install it, or give its full path"
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, errBadDirectory):
		remedy = "check the program's path, its interpreter and cmd.Dir"
	case errors.Is(err, syscall.EACCES), errors.Is(err, syscall.ENOEXEC):
		remedy = "it must be an executable file, and a script needs a #! line"
	case errors.Is(err, errBadProgram):
		remedy = "it must be a program for this version of Windows, so run a script through its interpreter"
	case errors.Is(err, syscall.EAGAIN):
		return fmt.Errorf("%w: no more processes can be made; start fewer at once, or %s", err, sys.Remedy.Processes)
	default:
		return err
	}
	return fmt.Errorf("%w; %s", sys.Clause{Cause: err}, remedy)
}
