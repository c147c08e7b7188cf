package proc

import (
	"time"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/wait"
)

// watch waits for the tree, and then for its output.
func (p *Process) watch(t tree) {
	p.exit = t.wait()
	p.gone.Set()
	p.streams.flush()
	p.streams.copied.Wait() // Close ends this, if the Writer does not.
	p.finish()
}

// finish wakes those who wait for the process.
func (p *Process) finish() {
	if p.gone.IsSet() {
		p.closeDone()
	}
	p.finished.Set()
}

// kill is the entry's Interrupt function.
func (p *Process) kill() {
	p.mu.Lock()
	p.doomed = true
	t := p.tree
	p.mu.Unlock()
	if t != nil {
		_ = t.kill() // The release tries again, and reports.
	}
}

func (p *Process) isDoomed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.doomed
}

func (p *Process) release() error {
	p.closing.Set()
	return wait.OffThread(p.stop)
}

// stop asks the tree to end, kills it after the grace period, and cuts its pipes.
func (p *Process) stop() error {
	defer p.finish()
	grace := p.grace
	if p.standIns != nil && !p.handedOut.Load() {
		grace = 0 // A worker outlives SIGTERM, and nobody can ask this one to quit.
	}
	p.tree.terminate()
	if !p.gone.WaitUpTo(grace) {
		if err := p.tree.kill(); err != nil {
			p.command.dispose()
			return multierr.Combine(err, p.streams.close(), p.socket.close())
		}
		p.gone.Wait()
	}
	dropped := p.streams.awaitOutput()
	err := multierr.Combine(dropped, p.streams.close(), p.socket.close())
	p.command.dispose()
	switch {
	case p.collected.Load():
	case p.wasStopped():
		err = multierr.Append(p.streamFailure(), err)
	default:
		err = multierr.Append(p.result(), err)
	}
	// This comes last, so that Wait hears of it and Close does not say it twice.
	p.streams.abandonOutput(dropped)
	return err
}

// killPatience is how long a process that is not our child may take to die.
const killPatience = 10 * time.Second
