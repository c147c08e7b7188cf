package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/tenure/tenure/internal/origin"
)

// A workspace holds the command and the copies of the modules.
type workspace struct {
	cache   string // outlasts the run, because Go's build cache is keyed by directory
	scratch string // holds the reports and the two below
	tenure  string
	temp    string // is the suites' TMPDIR
}

func newWorkspace() (*workspace, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	w := &workspace{cache: filepath.Join(cache, "tenure-trial")}
	if w.scratch, err = os.MkdirTemp("", "trial"); err != nil {
		return nil, err
	}
	w.tenure = filepath.Join(w.scratch, "tenure")
	w.temp = filepath.Join(w.scratch, "tmp")
	if err = errors.Join(os.MkdirAll(w.cache, 0o777), w.emptyTemp()); err == nil {
		_, err = output(exec.Command("go", "build", "-buildvcs=false", "-o", w.tenure, origin.Module+"cmd/tenure"))
	}
	if err != nil {
		return nil, errors.Join(err, w.remove())
	}
	return w, nil
}

func (w *workspace) remove() error { return os.RemoveAll(w.scratch) }

// emptyTemp keeps a file that one run has left from hiding the same leak in the next.
func (w *workspace) emptyTemp() error {
	return errors.Join(os.RemoveAll(w.temp), os.Mkdir(w.temp, 0o777))
}

func (w *workspace) command(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	// Left to itself, the go command would fetch the toolchain that a module names.
	cmd.Env = append(cmd.Environ(), "TMPDIR="+w.temp, "GOWORK=off", "GOFLAGS=-buildvcs=false", "GOTOOLCHAIN=local")
	return cmd
}

// output returns what a command prints, which is also in the error if it fails.
func output(cmd *exec.Cmd) ([]byte, error) {
	cmd.Stderr = os.Stderr
	text, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, text)
	}
	return text, nil
}

// unedited returns the directory of a module's copy. Runs that overlap can share it.
func (w *workspace) unedited(m module) (string, error) {
	dir := filepath.Join(w.cache, m.String())
	if _, err := os.Stat(dir); err != nil {
		draft := fmt.Sprint(dir, ".", os.Getpid())
		defer os.RemoveAll(draft) //nolint:errcheck // It is gone if all went well.
		if err := w.fetch(m, draft); err != nil {
			return "", err
		}
		if err := os.Rename(draft, dir); err != nil && !errors.Is(err, os.ErrExist) {
			return "", err
		}
	}
	// The command reports files by their real paths.
	return filepath.EvalSymlinks(dir)
}

// fetch replaces a directory with a writable copy of a module.
func (w *workspace) fetch(m module, dir string) error {
	text, err := output(w.command(w.scratch, "go", "mod", "download", "-json", m.path+"@"+m.version))
	if err != nil {
		return err
	}
	var downloaded struct{ Dir string }
	if err := errors.Join(json.Unmarshal(text, &downloaded), os.RemoveAll(dir)); err != nil {
		return err
	}
	return os.CopyFS(dir, os.DirFS(downloaded.Dir))
}
