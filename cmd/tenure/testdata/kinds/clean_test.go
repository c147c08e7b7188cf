package kinds_test

import (
	"io"
	"io/ioutil"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

func tidy(t *testing.T) {
	f, _ := ioutil.TempFile("", "tidy")
	defer os.Remove(f.Name())
	defer f.Close()
	memory, _ := syscall.Mmap(-1, 0, 8192, syscall.PROT_READ, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	defer syscall.Munmap(memory)
	cmd := exec.Command("cat")
	cmd.Stdin, cmd.Dir = strings.NewReader("text"), t.TempDir()
	if out, err := cmd.Output(); string(out) != "text" {
		t.Error(err)
	}
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	response, err := server.Client().Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
}

func TestClean(t *testing.T)            { tidy(t) }
func TestCleanInParallel(t *testing.T)  { t.Parallel(); tidy(t) }
func TestCleanInParallel2(t *testing.T) { t.Parallel(); tidy(t) }

func TestCleanParentClosesWhatASubtestOpens(t *testing.T) {
	var f *os.File
	t.Run("open", func(t *testing.T) { f, _ = os.Open("go.mod") })
	f.Close()
}

// Package net leaves the pipes of splice to the collector.
func TestCleanSplice(t *testing.T) {
	l, _ := net.Listen("tcp", "127.0.0.1:0")
	defer l.Close()
	from, _ := net.Dial("tcp", l.Addr().String())
	from.Write([]byte("text"))
	from.Close()
	conn, _ := l.Accept()
	defer conn.Close()
	f, _ := os.Create(t.TempDir() + "/copy")
	defer f.Close()
	io.Copy(f, conn)
	for i := 0; i < 4; i++ {
		runtime.GC()
	}
}

// Before Go 1.22 a loop has one variable.
func TestCleanLanguageVersion(t *testing.T) {
	var first *int
	for i := 0; i < 2; i++ {
		if first == nil {
			first = &i
		}
	}
	if *first != 2 {
		t.Error("the language version has changed")
	}
}

func TestCleanEnvironment(t *testing.T) {
	for _, setting := range os.Environ() {
		if strings.HasPrefix(setting, "TENURE_AGENT") || strings.HasPrefix(setting, "GOROOT=") && strings.Contains(setting, "/tenure/go-") {
			t.Error(setting)
		}
	}
}

// The helper leaks, and would fail if it were checked.
func TestCleanHelperProcess(t *testing.T) {
	if os.Getenv("HELPER") != "" {
		syscall.Dup(0)
		return
	}
	cmd := exec.Command(os.Args[0], "-test.run=TestCleanHelperProcess")
	cmd.Env = append(os.Environ(), "HELPER=1", "GORACE=atexit_sleep_ms=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}
