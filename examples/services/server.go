package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
)

// A request is a line with one of these words and a number.
const (
	ordinary = "square"
	crash    = "crash"
	hang     = "hang"
	reset    = "reset"
)

const serveVar = "SERVICES_SERVE"

// serveIfAsked makes this process a server, if it was started as one.
func serveIfAsked() {
	if os.Getenv(serveVar) == "" {
		return
	}
	l, err := proc.Listener()
	if err != nil {
		log.Fatal(err)
	}
	conn, err := l.Accept()
	if err != nil {
		log.Fatal(err)
	}
	for in := bufio.NewReader(conn); ; {
		var request string
		var n int
		if _, err := fmt.Fscanln(in, &request, &n); err != nil {
			os.Exit(0) // the client has gone
		}
		if request == crash || request == hang {
			misbehave(request, n)
		}
		fmt.Fprintln(conn, n*n)
	}
}

// misbehave leaves a helper behind in a session of its own, where no process
// group reaches it, and then dies or stops answering.
func misbehave(how string, n int) {
	signal.Ignore(syscall.SIGTERM)
	if err := exec.Command("sh", "-c", "setsid sleep 1000 &").Run(); err != nil {
		log.Print(err)
	}
	if how == hang {
		time.Sleep(time.Hour)
	}
	fmt.Fprintf(os.Stderr, "fatal: job %d corrupted the compiler's state\n", n)
	os.Exit(70)
}

// A server is the client's side of one server process.
type server struct {
	*proc.Service
	conn net.Conn
	in   *bufio.Reader
}

func startServer(ctx context.Context, s *lifecycle.Scope) (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), serveVar+"=1")
	svc, err := proc.StartService(ctx, s, cmd, proc.Grace(100*time.Millisecond))
	if err != nil {
		return nil, err
	}
	conn, err := svc.Dial(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := s.Add("connection", conn, lifecycle.Cost(lifecycle.Usage{FDs: 1})); err != nil {
		return nil, err
	}
	srv := &server{svc, conn, bufio.NewReader(conn)}
	return srv, srv.reset() // its first answer shows that it is up
}

func (s *server) reset() error { return s.square(reset, 0, time.Minute) }

func (s *server) square(request string, n int, timeout time.Duration) error {
	var answer int
	err := s.conn.SetDeadline(time.Now().Add(timeout))
	if err == nil {
		_, err = fmt.Fprintln(s.conn, request, n)
	}
	if err == nil {
		_, err = fmt.Fscanln(s.in, &answer)
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("job %d: server %d gave no answer in %v", n, s.Pid(), timeout)
	case err != nil:
		// The connection only says EOF. The process says why.
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		return fmt.Errorf("job %d: %w", n, cmp.Or(s.Wait(ctx), err))
	case answer != n*n:
		return fmt.Errorf("job %d: server %d answered %d", n, s.Pid(), answer)
	}
	return nil
}
