package main

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/tenure/tenure/cmd/tenure/internal/goroot"
	"github.com/tenure/tenure/internal/agent"
)

const runSynopsis = `usage: tenure run [flags] PACKAGE [ARGS]

It builds and runs a main package, and when that exits, tells what it lost from what it still held.
It takes go build's flags, and these:`

// run ends by becoming the program, which so has the command's streams, descriptors, signals and exit code.
func run(words []string) error {
	o := newOptions("run", runSynopsis)
	a, err := o.parseRun(words)
	if err != nil {
		return err
	}
	if o.report != "" {
		if o.report, err = destination("report", withRank(o.report)); err != nil {
			return err
		}
	}
	b, err := newBuild(a)
	if err != nil {
		return err
	}
	main, err := b.mainPackage(a)
	if err != nil {
		return err
	}
	if err := b.instrument(a); err != nil {
		return err
	}
	program, err := b.link(a, main)
	if err != nil {
		return err
	}
	settings := b.settings(o)
	settings.Report = o.report
	err = syscall.Exec(program, append([]string{program}, a.rest...), append(os.Environ(), variableOf(settings)))
	return fmt.Errorf("%s cannot be run: %w", program, err)
}

// withRank gives each rank of a job a file of its own: leaks.json becomes leaks.3.json.
func withRank(file string) string {
	rank, extension := agent.Rank(), filepath.Ext(file)
	if rank == nil {
		return file
	}
	return fmt.Sprint(strings.TrimSuffix(file, extension), ".", *rank, extension)
}

func (b *build) mainPackage(a *arguments) (goPackage, error) {
	named := slices.DeleteFunc(slices.Clone(b.packages), func(p goPackage) bool { return p.DepOnly })
	switch {
	case len(named) != 1:
		return goPackage{}, misusef("%s matches %d packages; name one", a.packages[0], len(named))
	case named[0].Name == "" && named[0].Error != nil:
		return goPackage{}, fmt.Errorf("%s does not build: %s", a.packages[0], strings.Join(strings.Fields(named[0].Error.Err), " "))
	case named[0].Name != "main":
		return goPackage{}, misusef("%s is not a main package; to check its tests, use tenure test", a.packages[0])
	case strings.HasPrefix(named[0].Dir, b.GOMODCACHE+string(filepath.Separator)):
		return goPackage{}, misusef("%s is in the module cache, where Go lets nothing be added to it; run it from a checkout", a.packages[0])
	}
	return named[0], nil
}

// link builds the program in the cache, where the go command finds it up to date next time.
func (b *build) link(a *arguments, main goPackage) (program string, _ error) {
	dir := filepath.Join(b.cache, fmt.Sprintf("run-%.8x", sha256.Sum256(fmt.Append(nil, main.Dir, a.packages, a.flags, b.changed))))
	name, packages := path.Base(main.ImportPath), a.packages
	const addedFile = "tenure_agent.go"
	if isGoFile(packages[0]) {
		name = strings.TrimSuffix(filepath.Base(packages[0]), ".go")
		packages = append(slices.Clip(packages), filepath.Join(filepath.Dir(packages[0]), addedFile))
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	b.trimCache(dir)
	// The ranks of a job may all be here at once, so each builds in a place of its own.
	draft, err := os.MkdirTemp(b.cache, "draft-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(draft) //nolint:errcheck // The cache is trimmed later.
	overlay, err := writeOverlay(draft, filepath.Join(main.Dir, addedFile), a.take("overlay"))
	if err != nil {
		return "", err
	}
	program, built := filepath.Join(dir, name), filepath.Join(draft, "program")
	_ = os.Link(program, built) // The first time there is none.
	cmd := b.command(slices.Concat([]string{"build", "-buildvcs=false", "-o", built, "-overlay", overlay}, a.allFlags(), packages)...)
	if err := passedOn(cmd.Run()); errors.Is(err, exitCode(failed)) {
		return "", fmt.Errorf("%s does not build, so it was not run", a.packages[0])
	} else if err != nil {
		return "", err
	}
	return program, os.Rename(built, program)
}

// writeOverlay writes, in dir, an overlay that adds the agent's import as a file. It includes the user's own, if there is one.
func writeOverlay(dir, added, users string) (string, error) {
	overlay := struct{ Replace map[string]string }{}
	if users != "" {
		text, err := os.ReadFile(users)
		if err == nil {
			err = json.Unmarshal(text, &overlay)
		}
		if err != nil {
			return "", misusef("-overlay: %w", err)
		}
	}
	source, file := filepath.Join(dir, "agent.go"), filepath.Join(dir, "overlay.json")
	replace := map[string]string{added: source}
	maps.Copy(replace, overlay.Replace)
	overlay.Replace = replace
	text, _ := json.Marshal(overlay) // It holds only text.
	return file, errors.Join(os.WriteFile(source, fmt.Appendf(nil, "package main\n\nimport _ %q\n", goroot.Agent), 0o666), os.WriteFile(file, text, 0o666))
}
