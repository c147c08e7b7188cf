package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"sync"
	"time"

	"github.com/tenure/tenure/internal/peek"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/wait"
)

// A command is an exec.Cmd that has been taken over.
//
// cmd.Wait would reap the process before its group was signalled, and close
// StdoutPipe under its reader. So the process is waited for apart from cmd, and
// cmd.Wait is called only by dispose, to close what os/exec still holds.
type command struct {
	*exec.Cmd
	cpu *int // is the processor to which it is bound, if any

	gone    *wait.Event // is the Process's, and is set too if the start fails
	started wait.Event  // is set once the start has ended, well or badly

	stopCarrying func() // is set by carryContext

	mu       sync.Mutex
	disposed bool
	cause    error  // is set once the context has cancelled the command
	spare    func() // calls off the kill at the end of WaitDelay
}

// borrow prepares cmd for starting. After that, restore puts back the fields
// that the caller set, apart from those that os/exec still reads.
func (c *command) borrow(kill func()) (restore func()) {
	cmd := c.Cmd
	path, args, env, dir, extra, attr := cmd.Path, cmd.Args, cmd.Env, cmd.Dir, cmd.ExtraFiles, cmd.SysProcAttr
	stdin, stdout, stderr := cmd.Stdin, cmd.Stdout, cmd.Stderr
	cancel, delay, ctx := cmd.Cancel, cmd.WaitDelay, contextOf(cmd)
	cmd.WaitDelay = 0 // Package exec would kill only one process.
	if cancel != nil || ctx != nil && delay > 0 {
		cmd.Cancel = func() error { return c.cancel(ctx, cancel, delay, kill) }
	}
	return func() {
		cmd.Path, cmd.Args, cmd.Env, cmd.Dir, cmd.ExtraFiles, cmd.SysProcAttr = path, args, env, dir, extra, attr
		cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
		c.started.Set()
	}
}

// fork starts the process through the system-call seam.
func (c *command) fork() (err error) {
	start := func() {
		if injected := sys.Call("fork", func() error { err = c.Start(); return nil }); injected != nil {
			err = injected
		}
	}
	if c.cpu == nil {
		start()
	} else if refused := sys.OnCPU(*c.cpu, start); refused != nil {
		return fmt.Errorf("bind it to processor %d: %w", *c.cpu, refused)
	}
	return err
}

func (c *command) cancel(ctx context.Context, cancel func() error, delay time.Duration, kill func()) (err error) {
	c.started.Wait() // Until then cmd.Process may be the supervisor.
	c.mu.Lock()
	if c.gone.IsSet() { // Its id may be another's, and its end is its own.
		c.mu.Unlock()
		return os.ErrProcessDone
	}
	// Set first, because the exit may follow at once.
	c.cause = context.Canceled
	if ctx != nil {
		c.cause = ctx.Err()
	}
	if delay > 0 {
		c.spare = wait.Here().AfterFunc(delay, kill)
	}
	c.mu.Unlock()
	if cancel != nil {
		err = cancel()
	}
	if errors.Is(err, os.ErrProcessDone) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.cause = nil
	}
	return err
}

// cancelled returns the context's error, if that cancelled the command.
func (c *command) cancelled() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cause
}

// contextField returns where cmd keeps the context of exec.CommandContext, which has
// no accessor.
func contextField(cmd *exec.Cmd) *context.Context {
	if field := peek.Field[context.Context](reflect.ValueOf(cmd).Elem(), "ctx"); field != nil {
		return field
	}
	return new(context.Context)
}

func contextOf(cmd *exec.Cmd) context.Context { return *contextField(cmd) }

// carryContext lets os/exec watch the command's context from outside the caller's
// testing/synctest bubble, if there is one, until dropContext.
func (c *command) carryContext() {
	ctx := contextField(c.Cmd)
	*ctx, c.stopCarrying = wait.Carry(*ctx)
}

func (c *command) dropContext() {
	if c.stopCarrying != nil {
		c.stopCarrying()
	}
}

// dispose closes the pipes that os/exec made, and ends its goroutine. The
// process has been reaped.
func (c *command) dispose() {
	c.mu.Lock()
	already := c.disposed
	c.disposed = true
	if c.spare != nil {
		c.spare()
	}
	c.mu.Unlock()
	if already {
		return
	}
	c.dropContext()
	private := *c.Cmd
	private.Process = unwaitable(c.Process)
	if c.cancelled() == nil {
		_ = private.Wait() // It fails for that process, after cleaning up.
		return
	}
	// Wait also waits for Cancel, which may be what is closing us.
	cleaned := &wait.Event{Remote: true}
	go func() {
		_ = private.Wait()
		cleaned.Set()
	}()
	cleaned.WaitUpTo(writerPatience)
}

// abandon closes the pipes of a command that is not going to run.
func (c *command) abandon(cause error) {
	if c.Process != nil {
		c.dispose()
		return
	}
	c.dropContext()
	// A Start that fails closes them, and nothing else can.
	old := c.Err
	c.Err = cause
	_ = c.Start()
	c.Err = old
}
