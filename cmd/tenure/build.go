package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/cmd/tenure/internal/goroot"
	"github.com/tenure/tenure/internal/agent"
	"github.com/tenure/tenure/internal/origin"
)

// A build runs the go command with the leak checker in its standard library.
type build struct {
	goEnv
	packages []goPackage // holds those that were named, and all that they import
	cache    string

	goCommand string
	changed   map[string]string // holds the environment variables that the go command is given
}

type goEnv struct {
	GOROOT, GOVERSION, GOOS, GOARCH, GOCACHE, GOMODCACHE, GOFLAGS, GOMOD, GOWORK string
}

// A goPackage is what go list says of one.
type goPackage struct {
	ImportPath, Name, Dir        string
	Standard, DepOnly            bool
	Imports, CgoFiles, SwigFiles []string
	Export                       string
	Error                        *struct{ Err string }
}

// newBuild asks the user's go command, which may hand over to another version, what it is and what it would build.
func newBuild(a *arguments, listFlags ...string) (*build, error) {
	if runtime.GOOS != "linux" {
		return nil, misusef("this command needs Linux; here, call lifecycle.AssertNoLeaks in the tests, or run it in a Linux container")
	}
	b := &build{goCommand: "go", changed: map[string]string{}}
	text, err := b.output("env", "-json", "GOROOT", "GOVERSION", "GOOS", "GOARCH", "GOCACHE", "GOMODCACHE", "GOFLAGS", "GOMOD", "GOWORK")
	if errors.Is(err, exec.ErrNotFound) {
		return nil, misusef("the go command is not in PATH; install Go 1.25 or later")
	} else if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &b.goEnv); err != nil {
		return nil, misusef("this go command cannot be instrumented, because go env printed no JSON; use Go 1.25 or later")
	}
	switch {
	case b.GOOS != "linux" || b.GOARCH != "amd64" && b.GOARCH != "arm64":
		return nil, misusef("a build for %s/%s cannot be instrumented; this needs Linux on amd64 or arm64", b.GOOS, b.GOARCH)
	case !filepath.IsAbs(b.GOCACHE):
		return nil, misusef("Go's build cache is off; set GOCACHE to a directory")
	}
	if err := goroot.CheckVersion(b.GOVERSION); err != nil {
		return nil, misuse{err}
	}
	b.cache = filepath.Join(b.GOCACHE, "tenure")
	b.packages, err = b.list(slices.Concat([]string{"-e", "-json=ImportPath,Name,Dir,Standard,DepOnly,Imports,CgoFiles,SwigFiles,Error"},
		listFlags, a.buildFlags(), []string{"--"}, a.packages))
	return b, err
}

// instrument makes later go commands use the patched standard library.
func (b *build) instrument(a *arguments) error {
	used, err := b.usedOfTenure()
	if err != nil {
		return err
	}
	plan := goroot.Plan{GOROOT: b.GOROOT, GOVERSION: b.GOVERSION, Imports: used, Borrowed: map[string]string{}}
	for _, p := range b.packages {
		if p.ImportPath == "go.uber.org/multierr" && len(used) > 0 {
			plan.Borrowed[p.ImportPath] = p.Dir
		}
	}
	if ctrace := origin.Module + "lifecycle/ctrace"; b.hasC() && !slices.Contains(used, ctrace) {
		if strings.Contains(b.GOFLAGS+" "+a.value("ldflags"), "-static") {
			say("C code is not checked in a program that is linked statically")
		} else {
			plan.Imports = append(slices.Clip(used), ctrace)
		}
	}
	if err := os.MkdirAll(b.cache, 0o777); err != nil {
		return err
	}
	root, err := goroot.Make(b.cache, plan)
	if errors.Is(err, errors.ErrUnsupported) {
		return misuse{err}
	} else if err != nil {
		return err
	}
	if stderr, err := os.Stderr.Stat(); err == nil && stderr.Mode()&os.ModeCharDevice != 0 && root.New {
		say("a first run compiles the standard library with the checker in it, which may take a minute")
	}
	b.trimCache(root.Dir)
	b.goCommand, b.changed["GOROOT"], b.changed["GOTOOLCHAIN"] = filepath.Join(root.Dir, "bin", "go"), root.Dir, "local"
	if len(used) == 0 {
		return nil
	}
	return b.substituteTenure(a, used, root)
}

// hasC reports whether there is C code that is neither Go's nor Tenure's.
func (b *build) hasC() bool {
	return slices.ContainsFunc(b.packages, func(p goPackage) bool {
		return !p.Standard && !isLibrary(p.ImportPath) && len(p.CgoFiles)+len(p.SwigFiles) > 0
	})
}

// trimCache notes that an entry is in use, and removes those that have not been for a month.
func (b *build) trimCache(inUse string) {
	const month = 30 * 24 * time.Hour
	now := time.Now()
	_ = os.Chtimes(inUse, now, now) // What cannot be marked, listed or removed does no harm.
	entries, _ := os.ReadDir(b.cache)
	for _, e := range entries {
		if info, err := e.Info(); err == nil && now.Sub(info.ModTime()) > month {
			_ = os.RemoveAll(filepath.Join(b.cache, e.Name()))
		}
	}
}

func (b *build) command(args ...string) *exec.Cmd {
	cmd := exec.Command(b.goCommand, args...)
	cmd.Stderr, cmd.Env = os.Stderr, os.Environ()
	for name, value := range b.changed {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// output returns what the go command prints. If that fails, it has said why itself.
func (b *build) output(args ...string) ([]byte, error) {
	text, err := b.command(args...).Output()
	return text, passedOn(err)
}

// passedOn turns the failure of a command into the same exit code.
func passedOn(err error) error {
	var exit *exec.ExitError
	if errors.As(err, &exit) && exit.Exited() {
		return exitCode(exit.ExitCode())
	}
	return err
}

func (b *build) list(args []string) (packages []goPackage, _ error) {
	text, err := b.output(append([]string{"list", "-deps"}, args...)...)
	for decoder := json.NewDecoder(bytes.NewReader(text)); err == nil && decoder.More(); {
		var p goPackage
		err = decoder.Decode(&p)
		packages = append(packages, p)
	}
	return packages, err
}

// variableOf returns the setting of the environment that passes settings to the agent.
func variableOf(settings agent.Settings) string {
	text, _ := json.Marshal(settings) // It holds only text and numbers.
	return fmt.Sprintf("%s=%s", agent.Variable, text)
}

// settings returns those that test and run have in common.
func (b *build) settings(o *options) agent.Settings {
	return agent.Settings{Config: o.config, Copy: b.changed["GOROOT"], GOROOT: b.GOROOT}
}

// originalEnvironment returns the user's values of the variables that have been changed.
func (b *build) originalEnvironment() map[string]*string {
	original := map[string]*string{}
	for name := range b.changed {
		original[name] = nil
		if value, ok := os.LookupEnv(name); ok {
			original[name] = &value
		}
	}
	return original
}
