// Each line that a comment names a kind on must be reported as that, for each test that runs it.
package kinds

import (
	"database/sql"
	"io/ioutil"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"unsafe"
)

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// lifeline keeps children alive until the test binary ends.
var lifeline, lifelineEnd, _ = os.Pipe()

var listener, _ = net.Listen("tcp", "127.0.0.1:0")

func temporary(t *testing.T) string {
	return filepath.Join(os.TempDir(), strconv.Itoa(os.Getpid())+t.Name())
}

func leakFile(t *testing.T) {
	os.Open("go.mod") // descriptor
}

func leakCollectedFile(t *testing.T) {
	os.Open("go.mod") // descriptor
	runtime.GC()
}

func leakCollectedMapping(t *testing.T) {
	memory, _ := syscall.Mmap(-1, 0, 4096, syscall.PROT_READ, syscall.MAP_ANON|syscall.MAP_SHARED) // mapping
	done := make(chan bool)
	runtime.SetFinalizer(new(*int), func(**int) { syscall.Munmap(memory); close(done) })
	runtime.GC()
	<-done
}

func leakRaw(t *testing.T) {
	syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0) // descriptor
	syscall.RawSyscall(syscall.SYS_EVENTFD2, 0, 0, 0)       // descriptor
	syscall.Dup(0)                                          // descriptor
	var ends [2]int32
	syscall.RawSyscall(syscall.SYS_PIPE2, uintptr(unsafe.Pointer(&ends)), 0, 0) // descriptor
}

func leakCopy(t *testing.T) {
	listener.(*net.TCPListener).File() // descriptor
}

func leakReceived(t *testing.T) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	must(err)
	defer syscall.Close(pair[0])
	defer syscall.Close(pair[1])
	must(syscall.Sendmsg(pair[0], []byte{1}, syscall.UnixRights(0), nil, 0))
	syscall.Recvmsg(pair[1], make([]byte, 1), make([]byte, 64), 0) // descriptor
}

func leakMappings(t *testing.T) {
	syscall.Mmap(-1, 0, 4096, syscall.PROT_READ, syscall.MAP_ANON|syscall.MAP_PRIVATE) // mapping
	syscall.Mmap(-1, 0, 4096, syscall.PROT_READ, syscall.MAP_ANON|syscall.MAP_PRIVATE) // mapping
	f, err := os.Open("go.mod")
	must(err)
	defer f.Close()
	syscall.Mmap(int(f.Fd()), 0, 10, syscall.PROT_READ, syscall.MAP_SHARED) // mapping
}

func leakChildren(t *testing.T) {
	exec.Command("true").Start() // process
	launcher := exec.Command("sh", "-c", "setsid env -i cat <&3 &")
	launcher.ExtraFiles = []*os.File{lifeline}
	launcher.Run() // descendant
}

func leakNames(t *testing.T) {
	ioutil.TempDir("", "left")                          // temp-file
	ioutil.WriteFile(temporary(t)+".draft", nil, 0o600) // temp-file
	must(os.Rename(temporary(t)+".draft", temporary(t)))
	must(ioutil.WriteFile(temporary(t), nil, 0o600))
	os.Symlink("nowhere", temporary(t)+".link") // temp-file
}

func leakGoroutine(t *testing.T) {
	go func() { select {} }() // goroutine
	sql.OpenDB(nil)           // goroutine
}

func leakInSubtest(t *testing.T) {
	t.Run("inner", func(t *testing.T) {
		t.Parallel()
		syscall.InotifyInit1(0) // descriptor
	})
}

func leakFromAGoroutine(t *testing.T) {
	done := make(chan bool)
	go func() {
		defer close(done)
		syscall.EpollCreate1(0) // descriptor
	}()
	<-done
}
