package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/jackc/puddle/v2"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/units"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/pool"
	"github.com/tenure/tenure/lifecycle/proc"
)

var processComparisons = []comparison{
	{
		work: "start `true`, wait, close: plain group", peerName: "`exec.Cmd.Run`",
		faster: 1 / 1.3, ours: startAndClose(proc.PlainGroup()), peer: execRun,
	},
	{
		work: "start `true`, wait, close: supervised", peerName: "`exec.Cmd.Run`",
		faster: 1.0 / 3, ours: withSupervisorMemory(startAndClose()), peer: execRun,
	},
	{
		work: "a pooled service, reset included", peerName: "starting one",
		faster: 100, ours: timed(pooledService), peer: timed(freshService),
	},
	{work: "lease and return", peerName: "`jackc/puddle`", faster: 1, ours: timed(lease), peer: timed(puddleLease)},
}

var background = context.Background()

var execRun = repeat(func() error { return exec.Command("/bin/true").Run() })

func startAndClose(opts ...proc.Option) side {
	return timed(scoped(func(b *testing.B, s *lifecycle.Scope) {
		for b.Loop() {
			p := must(proc.Start(s, exec.Command("/bin/true"), opts...))
			check(p.Wait(background))
			check(p.Close())
		}
	}))
}

func withSupervisorMemory(measure side) side {
	return func() (r result, err error) {
		if r, err = measure(); err != nil {
			return r, err
		}
		return r, lifecycle.Run("bench", func(s *lifecycle.Scope) error {
			p := must(proc.Start(s, exec.Command("sleep", "1000")))
			r.remark = ", " + units.Bytes(must(procfs.MemoryOf(must(procfs.Stat(p.Pid())).Parent)).Private) + " private"
			return nil
		})
	}
}

const echoVar = "BENCH_ECHO"

// echoIfAsked makes this process the service: it answers each byte with itself.
func echoIfAsked() {
	var conn io.ReadWriter
	switch os.Getenv(echoVar) {
	case "socket":
		conn = must(must(proc.Listener()).Accept())
	case "pipe":
		conn = struct {
			io.Reader
			io.Writer
		}{os.Stdin, os.Stdout}
	default:
		return
	}
	for b := make([]byte, 1); ; must(conn.Write(b)) {
		if _, err := conn.Read(b); err != nil {
			os.Exit(0)
		}
	}
}

// startEcho returns the reset of a new service, a round trip, which it has made once.
func startEcho(ctx context.Context, s *lifecycle.Scope) (reset func() error, err error) {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env = append(os.Environ(), echoVar+"=socket")
	conn := must(must(proc.StartService(ctx, s, cmd)).Dial(ctx))
	must(s.Add("connection", conn))
	in := bufio.NewReader(conn)
	reset = func() error {
		must(fmt.Fprint(conn, "r"))
		_, err := in.ReadByte()
		return err
	}
	return reset, reset()
}

var freshService = scoped(func(b *testing.B, s *lifecycle.Scope) {
	for b.Loop() {
		check(s.Run("job", func(s *lifecycle.Scope) error { _, err := startEcho(background, s); return err }))
	}
})

var pooledService = scoped(func(b *testing.B, s *lifecycle.Scope) {
	services := must(pool.New(s, pool.Config[func() error]{Max: 1, New: startEcho, Reset: func(reset func() error) error { return reset() }}))
	job := func(s *lifecycle.Scope) error { _, err := services.Get(background, s); return err }
	check(s.Run("warm-up", job))
	for b.Loop() {
		check(s.Run("job", job))
	}
})

var lease = scoped(func(b *testing.B, s *lifecycle.Scope) {
	p := must(pool.New(s, pool.Config[int]{Max: 8, New: func(context.Context, *lifecycle.Scope) (int, error) { return 1, nil }}))
	for b.Loop() {
		l := must(p.Get(background, s))
		sink += l.Value()
		check(l.Close())
	}
})

func puddleLease(b *testing.B) {
	p := must(puddle.NewPool(&puddle.Config[int]{
		MaxSize: 8, Constructor: func(context.Context) (int, error) { return 1, nil }, Destructor: func(int) {},
	}))
	defer p.Close()
	for b.Loop() {
		r := must(p.Acquire(background))
		sink += r.Value()
		r.Release()
	}
}
