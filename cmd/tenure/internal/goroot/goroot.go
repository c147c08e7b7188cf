// Package goroot makes a copy of a Go installation whose standard library has the leak checker in it.
//
// The copy is made of links, apart from a few patched files and Tenure's own source, which lies
// among the vendored packages of the standard library. So the go command builds a module with it
// as it would with any other GOROOT: no go.mod has a part in that, every build flag applies to
// the checker too, and the build cache works as usual.
package goroot

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"go/version"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	_ "github.com/tenure/tenure" // It sets source.Files.
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/source"
)

// These are import paths in the copy.
const (
	// Vendored comes before the paths of Tenure's packages.
	Vendored = "vendor/"
	// Agent is for a main package to import. Test binaries get theirs through package testing.
	Agent = "tenureagent"
)

const oldestGo = "go1.25"

//go:embed _std
var added embed.FS

// A Plan says what to copy, and what to add.
type Plan struct {
	GOROOT, GOVERSION string
	// Imports are the packages of Tenure to link besides the checker.
	Imports []string
	// Borrowed holds the directory of each further package that those need, by import path.
	Borrowed map[string]string
}

// shipped are the packages that the checker needs from other modules. Go ships them for its own commands.
var shipped = []string{"golang.org/x/sys/unix", "github.com/google/pprof/profile"}

// CheckVersion returns an error for a Go that is too old. Whether a new one will do shows when it is patched.
func CheckVersion(goVersion string) error {
	release, _, _ := strings.Cut(strings.TrimPrefix(goVersion, "devel "), " ")
	if version.Compare(release, oldestGo) < 0 {
		return fmt.Errorf("%s cannot be instrumented; use %s or later, as with GOTOOLCHAIN=%[2]s.0, which leaves the module's language version as it is",
			cmp.Or(goVersion, "this Go"), oldestGo)
	}
	return nil
}

// A Copy is a directory to use as GOROOT.
type Copy struct {
	Dir string
	// Digest is the same for copies that differ only in what they link.
	Digest string
	// New says that it was not there before.
	New bool
}

// Make returns the copy, which it makes below cache unless it is there already. Its error
// matches errors.ErrUnsupported if the installation cannot be patched.
func Make(cache string, plan Plan) (Copy, error) {
	t, err := plan.tree()
	if err != nil {
		return Copy{}, fmt.Errorf("%w: %s cannot be instrumented, because %w; update tenure, or use Go 1.25 to 1.27", errors.ErrUnsupported, plan.GOVERSION, err)
	}
	c := Copy{Digest: t.digest(plan)}
	imports := "package wiring\n"
	for _, pkg := range plan.Imports {
		imports += fmt.Sprintf("\nimport _ %q\n", pkg)
	}
	t.files[home+"wiring/imports.go"] = imports
	c.Dir = filepath.Join(cache, fmt.Sprintf("go-%s-%.4x", c.Digest, sha256.Sum256([]byte(imports))))
	if _, err := os.Stat(c.Dir); err == nil {
		return c, nil
	}
	// It appears whole or not at all, since the ranks of a job may all be making it.
	draft, err := os.MkdirTemp(cache, "draft-")
	if err != nil {
		return c, err
	}
	defer os.RemoveAll(draft) //nolint:errcheck // The cache is trimmed later.
	if err := t.write(draft, plan.GOROOT); err != nil {
		return c, err
	}
	if err := os.Rename(draft, c.Dir); !errors.Is(err, fs.ErrExist) {
		c.New = true
		return c, err
	}
	return c, nil
}

// home is where Tenure lies in the copy.
var home = Vendored + origin.Module

// A tree is how the copy differs from the original, by path below src.
type tree struct {
	files map[string]string // holds their text
	links map[string]string // holds their targets
}

func (plan Plan) tree() (t tree, err error) {
	if t.files, err = patchedFiles(plan.GOROOT); err != nil {
		return t, err
	}
	roots, err := os.ReadDir(filepath.Join(plan.GOROOT, "src"))
	if err != nil {
		return t, err
	}
	names := " " + Agent + " "
	for _, root := range roots {
		if root.IsDir() && root.Name() != "cmd" {
			names += root.Name() + " "
		}
	}
	t.files["runtime/tenure_roots.go"] = fmt.Sprintf("package runtime\n\nconst tenureStandardRoots = %q\n", names)
	t.links = map[string]string{}
	for _, pkg := range shipped {
		t.links[Vendored+pkg] = filepath.Join(plan.GOROOT, "src/cmd/vendor", pkg)
		if _, err := os.Stat(t.links[Vendored+pkg]); err != nil {
			return t, fmt.Errorf("it lacks src/cmd/vendor/%s", pkg)
		}
	}
	for pkg, dir := range plan.Borrowed {
		t.links[Vendored+pkg] = dir
	}
	return t, errors.Join(
		t.add(source.Files, func(name string) string { return home + name }),
		t.add(added, func(name string) string {
			name = strings.TrimPrefix(name, "_std/")
			if strings.HasPrefix(name, "wiring/") {
				return home + name
			}
			return name
		}))
}

// add takes the files that a build needs.
func (t tree) add(from fs.FS, place func(name string) string) error {
	return fs.WalkDir(from, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "testdata", name == "internal/test", name == "internal/tools":
			return fs.SkipDir
		case entry.IsDir(), strings.HasSuffix(name, "_test.go"):
			return nil
		}
		text, err := fs.ReadFile(from, name)
		t.files[place(name)] = string(text)
		return err
	})
}

func (t tree) digest(plan Plan) string {
	h := sha256.New()
	fmt.Fprintf(h, "%q %q %q", plan.GOROOT, plan.GOVERSION, t.links)
	for _, name := range slices.Sorted(maps.Keys(t.files)) {
		fmt.Fprintln(h, name, len(t.files[name]), t.files[name])
	}
	return fmt.Sprintf("%x", h.Sum(nil)[:8])
}
