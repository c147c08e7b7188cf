// Package agent is the part of the tenure command that runs inside the program under test. The
// command compiles it in as part of a patched standard library, which calls it.
package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/tenure/tenure/internal/leakcheck"
	"github.com/tenure/tenure/internal/leakcheck/syshook"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/plain"
	"github.com/tenure/tenure/internal/procfs"
)

// Variable names the environment variable that holds the Settings as JSON. The patched package
// syscall takes it out before any other code runs, so the program's children are left unchecked.
const Variable = "TENURE_AGENT"

// Settings are what the command tells the agent. Both come from the same source, so this is no format.
type Settings struct {
	Config leakcheck.Config
	// Environment holds the variables that the command has changed for the build, as they were. Nil is unset.
	Environment map[string]*string

	// Copy is the patched GOROOT, and GOROOT the user's, whose files have the same lines.
	Copy, GOROOT string

	Known       string // is the file of known leaks, if there is one
	KnownDigest string // makes go test run again once that file has changed
	Recording   bool   // says that all leaks are taken for known
	Results     string // is the directory for the Results of tests, if the command wants them

	Report string // is the file for the report of a program, if the user wants one
}

// A Report is a lifecycle.Report, as far as JSON can tell.
type Report struct {
	Version int `json:"version"`
	leakcheck.Report
}

// Version is that of every JSON format that the agent and the command write.
const Version = 1

// SaveJSON writes a report to the file that the user has named.
func SaveJSON(file string, report any) error {
	text, err := json.MarshalIndent(report, "", "\t")
	if err != nil {
		return err
	}
	return os.WriteFile(file, append(text, '\n'), 0o666)
}

// start reads the settings, and makes sure that the hooks work.
func start(encoded string) (s Settings) {
	if err := json.Unmarshal([]byte(encoded), &s); err != nil {
		giveUp(fmt.Errorf("%s is the command's own variable; unset it: %w", Variable, err))
	}
	origin.Relocate(s.Copy, s.GOROOT)
	for name, value := range s.Environment {
		if value == nil {
			_ = os.Unsetenv(name) // The names are valid.
		} else {
			_ = os.Setenv(name, *value)
		}
	}
	if err := tryHooks(); err != nil {
		giveUp(fmt.Errorf("nothing can be checked: %w", err))
	}
	return s
}

func tryHooks() error {
	if !leakcheck.OnLinux {
		return errors.New("the command needs Linux's own back end; build without the tag tenure_posix")
	}
	f, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer f.Close() //nolint:errcheck // It was never read.
	d, ok := procfs.Identify(int(f.Fd()))
	switch {
	case !ok:
		return errors.New("/proc is not mounted")
	case !syshook.Descriptor(d.FD, d.File).Known():
		return fmt.Errorf("%s makes system calls past the hooks; update tenure", runtime.Version())
	}
	return nil
}

func giveUp(err error) {
	fmt.Fprintln(os.Stderr, "tenure:", plain.Text(err.Error()))
	os.Exit(1)
}

// flagNames turns the options that advice mentions into the command's flags.
var flagNames = strings.NewReplacer(
	"IgnoreFile", "-ignore-file", "IgnoreFunction", "-ignore-function", "IgnoreScope", "-ignore-scope", "to Also", "to -also")

// textOf words a report for the command's user.
func textOf(r leakcheck.Report) string {
	lines := strings.Split(r.String(), "\n")
	for i, line := range lines {
		for _, advice := range []string{"    fix: ", "    this is no failure", "note: the like at"} {
			if strings.HasPrefix(line, advice) {
				lines[i] = flagNames.Replace(line)
			}
		}
	}
	return strings.Join(lines, "\n")
}
