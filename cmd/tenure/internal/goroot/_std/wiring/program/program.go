// Package program has the agent report when a program ends.
package program

import (
	"internal/runtime/exithook"
	"internal/syscall/unix"
	"os"
	"runtime"
	"syscall"

	"github.com/tenure/tenure/internal/agent"
	"github.com/tenure/tenure/wiring"
)

// Start is called while the program initialises.
func Start() {
	settings, ok := wiring.Connect()
	if !ok {
		return
	}
	// The program may close its stderr, and a write to this copy cannot end it with SIGPIPE.
	stderr, _ := unix.Fcntl(syscall.Stderr, syscall.F_DUPFD_CLOEXEC, syscall.Stderr+1)
	report := agent.StartProgram(settings, os.NewFile(uintptr(stderr), "stderr"))
	exithook.Add(exithook.Hook{RunOnFailure: true, F: report})
	runtime.TenureBeforeDying(report)
}
