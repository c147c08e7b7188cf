package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// tryShort runs the tests whose lines are in the table, among clean ones.
func tryShort(w *workspace, m module) error {
	dir, err := w.unedited(m)
	if err != nil {
		return err
	}
	tests := slices.AppendSeq(slices.Clone(m.clean), maps.Keys(m.leaks))
	// The patience keeps a busy machine from getting a clean test blamed.
	o, err := w.test(dir, unoptimised, "-patience=3s", only(tests))
	if err != nil {
		return err
	}
	ended := o.ended()
	if absent := slices.DeleteFunc(tests, func(test string) bool { return slices.Contains(ended, test) }); len(absent) > 0 {
		return fmt.Errorf("%v did not run:\n%s", absent, o.text)
	}
	if err := compare(m, o, nil); err != nil {
		return fmt.Errorf("%w\n%s", err, o.text)
	}
	return nil
}

// tryFull runs every test of a module.
func tryFull(w *workspace, m module) error {
	dir, err := w.unedited(m)
	if err != nil {
		return err
	}
	o, err := w.test(dir, nil, slices.Concat(m.flags, []string{"./..."})...)
	if err != nil {
		return err
	}
	return compare(m, o, m.alsoLeak)
}

// compare prints what was blamed, and returns how that differs from the module's leaks and the further tests.
func compare(m module, o *outcome, further []string) (err error) {
	blamed := o.blamed(m)
	fmt.Printf("%s: %d tests, %d blamed\n", m, len(o.ended()), len(blamed))
	for _, test := range distinct(slices.Concat(slices.Collect(maps.Keys(blamed)), slices.Collect(maps.Keys(m.leaks)), further)) {
		got, want := blamed[test], m.leaks[test]
		fmt.Printf("\t%s: %q\n", test, got)
		switch {
		case got == nil:
			err = errors.Join(err, fmt.Errorf("the leak of %s was missed", test))
		case want == nil && !slices.Contains(further, test) && !slices.Contains(m.mayLeak, test):
			err = errors.Join(err, fmt.Errorf("%s was blamed, and is taken to be clean", test))
		case slices.ContainsFunc(want, func(place string) bool { return !slices.Contains(got, place) }):
			err = errors.Join(err, fmt.Errorf("%s should be blamed for %q", test, want))
		}
	}
	if !slices.Contains(o.Packages, m.path) {
		err = errors.Join(err, errors.New("the root package was not checked to its end"))
	}
	return err
}
