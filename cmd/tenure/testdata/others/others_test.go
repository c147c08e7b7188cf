package others

import (
	"io/ioutil"
	"os"
	"syscall"
	"testing"
	"time"
)

// A goroutine of no test's runs jobs for all of them, and makes and removes files of its own.
var jobs = make(chan func())

func TestMain(m *testing.M) {
	ended := make(chan bool)
	go func() {
		defer close(ended)
		for job := func() {}; job != nil; {
			f, _ := ioutil.TempFile("", "busy")
			if job = <-jobs; job != nil {
				job()
			}
			f.Close()
			os.Remove(f.Name())
		}
	}()
	code := m.Run()
	close(jobs)
	<-ended
	os.Exit(code)
}

func do(job func()) {
	done := make(chan bool)
	jobs <- func() { job(); close(done) }
	<-done
}

func TestThroughAPool(t *testing.T) {
	do(func() { syscall.Dup(0) }) // descriptor
}

var (
	timer  *time.Timer
	opened = make(chan bool)
)

func TestLate(t *testing.T) {
	timer = time.AfterFunc(time.Hour, func() {
		syscall.Dup(0) // descriptor
		close(opened)
	})
}

func TestBesideOthersWork(t *testing.T) {
	do(func() {})
	timer.Reset(0)
	<-opened
}

var kept int

func TestFirstOfANumber(t *testing.T) {
	kept, _ = syscall.Open("go.mod", 0, 0) // descriptor
}

func TestSecondOfANumber(t *testing.T) {
	syscall.Close(kept)
	kept, _ = syscall.Open("go.mod", 0, 0) // descriptor
}

func TestNamedLikeATestsDirectory(t *testing.T) {
	os.Mkdir(os.TempDir()+"/TestName2026", 0o700) // temp-file
}

func TestOpenAndNeverRemoved(t *testing.T) {
	ioutil.TempFile("", "open") // descriptor
}

func capture() {
	saved, _ := syscall.Dup(0)
	syscall.Dup3(1, 0, 0)
	syscall.Dup3(saved, 0, 0)
	syscall.Close(saved)
}

func TestPutsAStreamBack(t *testing.T)      { capture() }
func TestPutsAStreamBackAgain(t *testing.T) { capture() }
