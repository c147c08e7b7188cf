package owner

import (
	"os"
	"os/exec"
	"testing"

	"github.com/tenure/tenure/lifecycle"
	_ "github.com/tenure/tenure/lifecycle/ctrace"
	"github.com/tenure/tenure/lifecycle/proc"
	"github.com/tenure/tenure/shm"
)

func TestMain(m *testing.M) { lifecycle.VerifyTestMain(m) }

func leakScope() {
	scope := lifecycle.NewScope("forgotten") // scope
	f, _ := os.Open("go.mod")
	scope.Add("file", f)
}

func TestScope(t *testing.T) { leakScope() }

func TestParallelScope(t *testing.T) { t.Parallel(); leakScope() }

func TestClean(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	scope := lifecycle.NewTestScope(t)
	if _, err := shm.NewArray[byte](scope, shm.Shape{1 << 20}); err != nil {
		t.Fatal(err)
	}
	if _, err := proc.Start(scope, exec.Command("sleep", "60")); err != nil {
		t.Fatal(err)
	}
}

var kept *os.File

func TestCleanByItsOwnOptions(t *testing.T) {
	lifecycle.AssertNoLeaks(t, lifecycle.IgnoreFile("go.mod"))
	kept, _ = os.Open("go.mod")
}
