// Trial tries the tenure command of this checkout on public modules, which it fetches.
// docs/field-trial.md has the method and the results.
//
//	go run ./internal/tools/trial [short|full|drop|time] [MODULE...]
//
// The short form, which is the default, and the full form fail unless tenure test blames exactly the
// tests that leak. Drop takes release calls out one at a time, and time compares with go test.
// A MODULE is the last element of a module's path, and leaves the others out.
package main

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
)

// A form is one way to try the command.
type form struct {
	modules []module
	try     func(*workspace, module) error
}

var forms = map[string]form{
	"short": {leaky, tryShort},
	"full":  {leaky, tryFull},
	"drop":  {mutated, tryDrops},
	"time":  {timed, tryTime},
}

func main() {
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"short"}
	}
	f, err := choose(args[0], args[1:])
	if err != nil {
		fmt.Fprintf(os.Stderr, "trial: %v\nusage: trial [short|full|drop|time] [MODULE...]\n", err)
		os.Exit(2)
	}
	if err := f.run(); err != nil {
		fmt.Fprintln(os.Stderr, "trial:", err)
		os.Exit(1)
	}
}

// choose returns a form with only the named modules, or with all if none is named.
func choose(name string, modules []string) (form, error) {
	f, ok := forms[name]
	if !ok {
		return f, fmt.Errorf("there is no form %q", name)
	}
	if len(modules) == 0 {
		return f, nil
	}
	chosen := form{try: f.try}
	for _, base := range modules {
		i := slices.IndexFunc(f.modules, func(m module) bool { return path.Base(m.path) == base })
		if i < 0 {
			return f, fmt.Errorf("the form %s has no module %q", name, base)
		}
		chosen.modules = append(chosen.modules, f.modules[i])
	}
	return chosen, nil
}

func (f form) run() (err error) {
	w, err := newWorkspace()
	if err != nil {
		return err
	}
	for _, m := range f.modules {
		if failure := f.try(w, m); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", m, failure))
		}
	}
	return errors.Join(err, w.remove())
}
