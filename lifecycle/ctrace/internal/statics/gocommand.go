//go:build linux

package statics

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tenure/tenure/internal/wait"
)

// patience bounds the go command.
const patience = 10 * time.Second

// These are kept from the start, because tests change both.
var (
	startDir, _ = os.Getwd()
	startEnv    = os.Environ()
)

// archives returns the files in the build cache that the program was linked from.
func archives() (files []string) {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return nil
	}
	pkg, isTest := strings.CutSuffix(info.Path, ".test")
	if !isTest && !isUnderGoRun() {
		return nil // An installed program should not start a compiler.
	}
	if pkg == "command-line-arguments" {
		pkg = "."
	}
	// A dry run prints the linker's inputs. Unlike go list, it does not first compile the
	// package without its tests, which takes a minute for one like SQLite's.
	args := []string{"test", "-c", "-n", "-vet=off", "-o", os.DevNull}
	if !isTest {
		args = []string{"list", "-e", "-export", "-deps", "-f", "packagefile {{.ImportPath}}={{.Export}}"}
	}
	flags, env := buildSettings(info, isTest)
	for line := range strings.Lines(runGo(slices.Concat(args, flags, []string{pkg}), env)) {
		_, file, _ := strings.Cut(strings.TrimSpace(line), "=")
		if strings.HasPrefix(line, "packagefile ") && filepath.IsAbs(file) {
			files = append(files, file)
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// isUnderGoRun reports whether the program is in the go command's work directory or its cache.
func isUnderGoRun() bool {
	program, _ := os.Executable() // If it is unknown, it is in neither.
	return strings.Contains(program, "/go-build") || strings.HasSuffix(filepath.Dir(program), "-d")
}

// buildSettings returns what leads the go command to the same entries of its cache.
func buildSettings(info *debug.BuildInfo, isTest bool) (flags, env []string) {
	for _, s := range info.Settings {
		switch {
		case slices.Contains([]string{"-tags", "-race", "-trimpath", "-gcflags", "-asmflags"}, s.Key), s.Key == "-cover" && isTest:
			flags = append(flags, s.Key+"="+s.Value)
		case s.Key == "-buildmode" && s.Value != "exe":
			flags = append(flags, s.Key+"="+s.Value)
		case strings.HasPrefix(s.Key, "GO"), strings.HasPrefix(s.Key, "CGO_"):
			env = append(env, s.Key+"="+s.Value)
		}
	}
	return flags, env
}

// runGo returns what the go command prints in time. It fetches nothing, and starts no
// process for telemetry, which would outlive it and be reported as the test's.
func runGo(args, env []string) string {
	r, w, err := os.Pipe()
	if err != nil {
		return ""
	}
	defer r.Close() //nolint:errcheck // It is only read.
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = startDir, w, w, &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = slices.Concat(startEnv, env, []string{"GOPROXY=off", "GOTOOLCHAIN=local", "GO_TELEMETRY_CHILD=2"})
	err = cmd.Start()
	_ = w.Close() // Nothing was written here.
	if err != nil {
		return ""
	}
	defer wait.Expire(r.SetReadDeadline, patience)()
	output, err := io.ReadAll(r)
	if err != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // It has not been reaped, so the group is still its own.
	}
	_ = cmd.Wait() // What it printed before it failed is still good.
	return string(output)
}
