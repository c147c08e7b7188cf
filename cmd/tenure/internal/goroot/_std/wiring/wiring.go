// Package wiring joins the patched standard library to the hooks. The command adds a file to it
// that imports ctrace, and whichever other packages of Tenure the program needs.
package wiring

import (
	"runtime"
	"syscall"

	"github.com/tenure/tenure/internal/leakcheck/syshook"
	"github.com/tenure/tenure/internal/quarantine"
)

// Connect turns the hooks on, unless the program was not started by the command.
func Connect() (settings string, ok bool) {
	if syscall.TenureSettings == "" {
		return "", false
	}
	syshook.Install(syshook.Runtime{InFinalizer: runtime.TenureInFinalizer, Starter: runtime.TenureStarter, EachStarter: runtime.TenureEachStarter})
	runtime.TenureLastWords = quarantine.LastWords
	runtime.TenureHandle = syshook.HandleChanged
	syscall.TenureBefore, syscall.TenureAfter, syscall.TenureLaunch = syshook.Before, syshook.After, syshook.Launch
	for trap := range syscall.TenureInterests {
		i := &syscall.TenureInterests[trap]
		i.Before, i.After, i.P, i.Q = syshook.Interest(trap)
	}
	return syscall.TenureSettings, true
}
