//go:build !tenure_posix

package watch

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/test/testenv"
)

// The first thread must be the one that obeys, for the order that ends only it.
func init() { runtime.LockOSThread() }

func TestMain(m *testing.M) {
	testenv.Play(map[string]func([]string){
		"watch":    func(args []string) { os.Exit(Main(args)) },
		"stranger": func(args []string) { os.Exit(asNobody(func() int { return Main(args) })) },
		"subject":  obey,
	})
	os.Exit(m.Run())
}

// asNobody runs fn without the rights of root. It takes them back so that coverage can be written.
func asNobody(fn func() int) int {
	if os.Geteuid() == 0 {
		testenv.Check(syscall.Setresuid(65534, 65534, 0))
		defer func() { testenv.Check(syscall.Setresuid(0, 0, 0)) }()
	}
	return fn()
}

// obey carries out each line of orders on its input, and answers with an empty line.
func obey(args []string) {
	var kept []any
	dir := args[0]
	create := func(dir, pattern string) *os.File {
		kept = append(kept, testenv.Must(os.CreateTemp(dir, pattern)))
		return kept[len(kept)-1].(*os.File)
	}
	mmap := func(fd, size, flags int) []byte {
		return testenv.Must(unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, flags))
	}
	listener := testenv.Must(net.Listen("tcp4", "127.0.0.1:0"))
	orders := map[string]func(){
		"file":    func() { create(dir, "x") },
		"nested":  func() { create(testenv.Must(os.MkdirTemp(dir, "")), "data") },
		"hostile": func() { create(dir+"/"+hostile, hostile) },
		"deleted": func() { testenv.Check(os.Remove(create(dir, "gone").Name())) },
		"socket":  func() { testenv.Must(unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)) },
		"closewait": func() {
			testenv.Check(testenv.Must(net.Dial("tcp4", listener.Addr().String())).Close())
			conn := testenv.Must(listener.Accept())
			testenv.Must(io.ReadAll(conn))
			kept = append(kept, conn)
		},
		"mapping": func() { mmap(-1, 1, unix.MAP_SHARED|unix.MAP_ANON) },
		"memory":  func() { mmap(-1, 1<<20, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_POPULATE) },
		"thread": func() {
			locked := make(chan bool)
			go func() { runtime.LockOSThread(); locked <- true; select {} }()
			<-locked
		},
		"zombie": func() {
			pid := testenv.Must(syscall.ForkExec(testenv.Must(exec.LookPath("true")), []string{"true"}, nil))
			awaitExit(pid)
		},
		"nofile":  func() { testenv.Limit(unix.RLIMIT_NOFILE, 500) },
		"nproc":   func() { testenv.Limit(unix.RLIMIT_NPROC, 1000) },
		"private": func() { testenv.Check(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)) },
		"nobody":  func() { testenv.Check(syscall.Setresuid(65534, 65534, 0)) },
		"headless": func() {
			go func() { fmt.Println(); testenv.Must(io.ReadAll(os.Stdin)) }()
			_, _, _ = unix.Syscall(unix.SYS_EXIT, 0, 0, 0)
		},
	}
	for in := bufio.NewScanner(os.Stdin); in.Scan(); fmt.Println() {
		for order := range strings.FieldsSeq(in.Text()) {
			orders[order]()
		}
	}
}

const hostile = "日本語\x1b]0;title\a\n\xff"

// awaitExit leaves a child as a zombie.
func awaitExit(pid int) {
	for errors.Is(unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
	}
}

// A subject is a process that leaks what it is told to.
type subject struct {
	pid     int
	dir     string
	orders  io.WriteCloser
	answers *bufio.Reader
}

func startSubject(t testing.TB, args ...string) *subject {
	testenv.Native(t)
	dir := testenv.Must(filepath.EvalSymlinks(t.TempDir()))
	cmd := testenv.Command("subject", append([]string{dir}, args...)...)
	cmd.Stderr = os.Stderr
	s := &subject{dir: dir, orders: testenv.Must(cmd.StdinPipe()), answers: bufio.NewReader(testenv.Must(cmd.StdoutPipe()))}
	start(t, cmd)
	s.pid = cmd.Process.Pid
	s.do("")
	return s
}

func (s *subject) do(orders string) {
	testenv.Must(fmt.Fprintln(s.orders, orders))
	testenv.Must(s.answers.ReadString('\n'))
}

func (s *subject) exit() {
	testenv.Check(s.orders.Close())
	awaitExit(s.pid)
}

func (s *subject) arg() string { return strconv.Itoa(s.pid) }

// start kills the command when the test ends, or hangs.
func start(t testing.TB, cmd *exec.Cmd) {
	require.NoError(t, cmd.Start())
	hang := time.AfterFunc(testenv.Hang, func() { _ = cmd.Process.Kill() })
	t.Cleanup(func() {
		hang.Stop()
		_, _ = cmd.Process.Kill(), cmd.Wait()
	})
}
