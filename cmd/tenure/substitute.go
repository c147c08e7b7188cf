package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/tenure/tenure/cmd/tenure/internal/goroot"
	"github.com/tenure/tenure/internal/origin"
)

// A module that uses Tenure would otherwise link two copies of it, and the checker would not know
// the scopes of the other. So the compiler is given the command's copy in place of the module's,
// through -toolexec. A program that is written against one release works with any later one.

const (
	substituteCommand  = "toolexec"
	substituteVariable = "TENURE_SUBSTITUTE"
)

// A substitution is what the wrapper around the compiler is told.
type substitution struct {
	Salt     string            // is added to the compiler's version, unless it is empty
	Archives map[string]string // holds the command's copy of each package, by import path
}

// isLibrary reports whether a package, which may be the variant for a test, is Tenure's own.
func isLibrary(importPath string) bool {
	pkg, ok := strings.CutPrefix(importPath, origin.Module)
	return ok && !strings.HasPrefix(pkg, "examples/")
}

// usedOfTenure returns those of its packages that others import.
func (b *build) usedOfTenure() (used []string, _ error) {
	for _, p := range b.packages {
		if isLibrary(p.ImportPath) && !p.DepOnly {
			return nil, misusef("%s is part of Tenure, which checks itself; use the go command", p.ImportPath)
		}
		for _, imported := range p.Imports {
			imported, _, _ = strings.Cut(imported, " ") // The variant for a test has a suffix.
			if isLibrary(imported) && !isLibrary(p.ImportPath) {
				used = append(used, imported)
			}
		}
	}
	slices.Sort(used)
	return slices.Compact(used), nil
}

// substituteTenure compiles the command's copy of some packages, and has later go commands use it.
func (b *build) substituteTenure(a *arguments, used []string, root goroot.Copy) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	salt, goflags := salted(b.GOFLAGS, a, root.Digest)
	// In GOFLAGS it also reaches the go command that ctrace runs for the names of static functions. The
	// module's copy would clash with this one in vet, and a profile would make the two builds below differ.
	b.changed["GOFLAGS"] = fmt.Sprintf(`%s -vet=off -pgo=off "-toolexec='%s' %s %s"`, goflags, self, substituteCommand, a.take("toolexec"))
	a.take("vet")
	a.take("pgo")
	s := substitution{Salt: salt, Archives: map[string]string{}}
	b.changed[substituteVariable] = s.String()
	copies, err := b.list(slices.Concat([]string{"-export", "-json=ImportPath,Export"}, a.buildFlags(), []string{goroot.Agent}))
	for _, p := range copies {
		if pkg := strings.TrimPrefix(p.ImportPath, goroot.Vendored); slices.Contains(used, pkg) {
			s.Archives[pkg] = p.Export
		}
	}
	b.changed[substituteVariable] = s.String()
	return err
}

// salted gives each copy of Tenure its own keys in the build cache, which knows nothing of the substitutes.
// A flag that does nothing will do, and leaves the standard library as it has been compiled. But the
// user's -gcflags would replace that flag, and then it takes another version of the compiler.
func salted(goflags string, a *arguments, digest string) (forVersion, newGOFLAGS string) {
	salt := fmt.Sprintf("%.8x", sha256.Sum256([]byte(digest+goflags+a.value("tags"))))
	if strings.Contains(fmt.Sprint(goflags, a.flags), "gcflags") {
		return salt, goflags
	}
	return "", goflags + " -gcflags=all=-env=TENURE_COPY=" + salt + " -gcflags=std="
}

func (s substitution) String() string {
	text, _ := json.Marshal(s) // It holds only text.
	return string(text)
}

// substitute runs one of Go's tools for the go command.
func substitute(args []string) error {
	var s substitution
	if err := json.Unmarshal([]byte(os.Getenv(substituteVariable)), &s); err != nil || len(args) == 0 {
		return misusef("%s is for the go command to call; use test, run or watch", substituteCommand)
	}
	tool := func(args []string) *exec.Cmd {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
		return cmd
	}
	cmd, config := tool(args), slices.Index(args, "-importcfg")+1
	switch {
	case !slices.ContainsFunc(args, func(arg string) bool { return strings.HasSuffix(arg, "/compile") }):
	case args[len(args)-1] == "-V=full" && s.Salt != "": // The answer is part of each key in the build cache.
		cmd.Stdout = nil
		version, err := cmd.Output()
		fmt.Printf("%s+%s\n", bytes.TrimSpace(version), s.Salt)
		return passedOn(err)
	case config > 0 && !isLibrary(os.Getenv("TOOLEXEC_IMPORTPATH")):
		substituted, err := s.rewrite(args[config])
		if err != nil {
			return err
		} else if substituted == "" {
			break
		}
		if tool(slices.Replace(slices.Clone(args), config, config+1, substituted)).Run() == nil {
			return nil
		}
		cmd.Stdout, cmd.Stderr = nil, nil
		if cmd.Run() == nil {
			say("this package needs a newer Tenure than the command has; install the command at the module's version")
		}
		return exitCode(failed)
	}
	return passedOn(cmd.Run())
}

// rewrite writes the compiler's list of imports again with the substitutes, and returns the new file, or
// "" if nothing is to change.
func (s substitution) rewrite(file string) (string, error) {
	text, err := os.ReadFile(file)
	var rewritten strings.Builder
	for line := range strings.Lines(string(text)) {
		pkg, _, _ := strings.Cut(strings.TrimPrefix(line, "packagefile "), "=")
		if archive := s.Archives[pkg]; archive != "" {
			line = fmt.Sprintf("importmap %s=%s\npackagefile %[2]s=%s\n", pkg, goroot.Vendored+pkg, archive)
		}
		rewritten.WriteString(line)
	}
	if err != nil || rewritten.String() == string(text) {
		return "", err
	}
	return file + ".tenure", os.WriteFile(file+".tenure", []byte(rewritten.String()), 0o666)
}
