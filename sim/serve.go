package sim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"reflect"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm/worker"
	"github.com/tenure/tenure/sim/internal/bridge"
	"github.com/tenure/tenure/sim/internal/pyvalue"
)

// A Servable is a [*Kind] of any types.
type Servable interface {
	made() bool
	kindName() string
	serveBatch(*lifecycle.Scope, *session, bridge.Start) error
}

// Serve is the whole main of a program that Python's tenure.make_vec starts. It calls
// [worker.Main], makes the batch that Python asks for from one of kinds, and exits when
// Python closes that or dies. It never returns. Started in any other way, it prints what it
// is for, and exits with 2.
//
// SIGINT and SIGTERM do not end the program, so that Python can still use the batch for
// a last checkpoint. docs/python.md says how configurations and methods look from there.
func Serve(kinds ...Servable) {
	worker.Main()
	byName, mistake := catalogue(kinds)
	err := lifecycle.Run("python", func(s *lifecycle.Scope) error {
		link, err := bridge.Accept(s)
		if err != nil {
			return err
		}
		// Ignoring these would pass that on to children. SIGPIPE comes from a stderr that has died with Python.
		signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
		return converse(s, link, byName, mistake)
	})
	switch {
	case err == nil:
		os.Exit(0)
	case !errors.Is(err, bridge.ErrNoPython):
		exit(1, err)
	case mistake != nil:
		exit(1, mistake)
	}
	names := slices.Sorted(maps.Keys(byName))
	exit(2, fmt.Errorf("this program serves %q to Python; start it there, with tenure.make_vec(%q, %q)", names, os.Args[0], names[0]))
}

func exit(code int, err error) {
	fmt.Fprintln(os.Stderr, "sim.Serve:", err)
	os.Exit(code)
}

func catalogue(kinds []Servable) (map[string]Servable, error) {
	if len(kinds) == 0 {
		return nil, errors.New("there is nothing to serve; pass sim.Serve the kinds that sim.Define has made")
	}
	byName := map[string]Servable{}
	for _, k := range kinds {
		if k == nil || !k.made() {
			return nil, errs.Unmade("serve", "kind", "sim.Define")
		}
		if byName[k.kindName()] != nil {
			return nil, fmt.Errorf("sim.Serve has two kinds named %q; give each its own name", k.kindName())
		}
		byName[k.kindName()] = k
	}
	return byName, nil
}

// converse is the whole of the protocol. What Python has been told is not its error.
func converse(s *lifecycle.Scope, link *bridge.Link, kinds map[string]Servable, mistake error) error {
	if err := link.WriteLine(bridge.Hello{Version: bridge.Version}); err != nil {
		return err
	}
	line, err := link.ReadLine()
	if errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	start, err := bridge.ParseStart(line)
	switch {
	case err != nil:
		return refuse(link, err)
	case mistake != nil:
		return refuse(link, mistake)
	case kinds[start.Kind] == nil:
		return refuse(link, invalid{fmt.Errorf("the program has no kind %q; it serves %q", start.Kind, slices.Sorted(maps.Keys(kinds)))})
	}
	if start.Workers == 0 {
		runtime.LockOSThread() // C libraries that keep state by thread can rely on this, as in a worker.
	}
	return newSession(link, start.Workers == 0).run(func(ss *session) error {
		return s.Run("served", func(s *lifecycle.Scope) error { return kinds[start.Kind].serveBatch(s, ss, start) })
	})
}

func refuse(link *bridge.Link, err error) error {
	return link.WriteLine(bridge.Started{Failure: failureOf(err)})
}

func (k *Kind[C, A, O]) kindName() string { return k.name }

func (k *Kind[C, A, O]) serveBatch(s *lifecycle.Scope, ss *session, start bridge.Start) error {
	config, err := pyvalue.Decode[C]("config", start.Config)
	if err != nil {
		return refuse(ss.link, invalid{err})
	}
	limit := lifecycle.Usage{FDs: start.RestartAbove.FDs, Mappings: start.RestartAbove.Mappings, Bytes: start.RestartAbove.Bytes}
	b, err := k.Start(ss.begin(0), s, start.Envs, config,
		Workers(start.Workers), AutoReset(ResetMode(start.Mode)), StepTimeout(time.Duration(start.StepTimeout)), RestartAbove(limit))
	ss.end()
	if err != nil {
		return refuse(ss.link, err)
	}
	b.names = pythonNames
	sb, err := share(s, b, ss.link)
	if err != nil {
		return refuse(ss.link, err)
	}
	return sb.answerAll(ss)
}

// callFromPython is Call, or Set for a lasting one, with values as package pyvalue has them.
//
//nolint:unused // The linter does not follow the generic interface that calls it.
func (m *Method[A, O, In, Out]) callFromPython(ctx context.Context, b *Batch[A, O], call bridge.Call) (any, error) {
	in, err := pyvalue.Decode[In]("argument", call.Argument)
	if t := reflect.TypeFor[In](); call.Getter && t.Size() > 0 {
		err = fmt.Errorf("it takes a %v, so get_attr could change the environment; define a method that takes struct{}, or use call", t)
	}
	switch {
	case err != nil:
		return nil, invalid{fmt.Errorf("call %s in environment %d: %w", m.name, call.Env, err)}
	case call.Trial:
		return nil, b.fail("call "+m.name+" in", b.checkNotSent(call.Env))
	case call.Lasting:
		return nil, m.Set(ctx, b, call.Env, in)
	}
	out, err := m.Call(ctx, b, call.Env, in)
	if err != nil {
		return nil, err
	}
	result, err := pyvalue.Encode("result", out)
	return result, errs.Op("call", m.name, err)
}
