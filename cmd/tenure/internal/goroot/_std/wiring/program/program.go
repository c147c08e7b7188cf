// Package program has the agent report when a program ends.
package program

import (
	"internal/runtime/exithook"
	"os"
	"os/signal"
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
	report := agent.StartProgram(settings)
	exithook.Add(exithook.Hook{RunOnFailure: true, F: report})
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		signal.TenureCatch(sig, func(os.Signal) {
			report()
			syscall.Kill(syscall.Getpid(), sig) // The default action is back in place.
		})
	}
}
