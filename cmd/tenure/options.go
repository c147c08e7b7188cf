package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/internal/leakcheck"
)

// options are the flags of Tenure's own that test and run share.
type options struct {
	*flag.FlagSet
	synopsis string
	config   leakcheck.Config
	report   string
}

func newOptions(name, synopsis string) *options {
	o := &options{FlagSet: flag.NewFlagSet(name, flag.ContinueOnError), synopsis: synopsis, config: leakcheck.Defaults()}
	o.config.Also = []leakcheck.Kind{leakcheck.Goroutine, leakcheck.TempFile}
	o.Func("also", "count these `kinds` as leaks, which are otherwise notes: left-to-collector, running-thread", addKinds(&o.config.Also))
	o.Func("ignore-kind", "do not look for these `kinds`, such as goroutine,temp-file", addKinds(&o.config.Without))
	o.Func("ignore-function", "excuse what is made under this `function`, such as sql.Open; may be repeated", addTo(&o.config.Functions))
	o.Func("ignore-file", "excuse the files and programs that match this `pattern`; may be repeated", addPattern(&o.config.Files))
	o.Func("ignore-scope", "excuse the scopes whose paths match this `pattern`; may be repeated", addPattern(&o.config.Scopes))
	o.Func("patience", "the `duration` to wait for another goroutine to release what has been found (default 1s)", func(value string) (err error) {
		if o.config.Patience, err = time.ParseDuration(value); err != nil || o.config.Patience < 0 {
			return errors.New("give a duration of zero or more, such as 200ms")
		}
		return nil
	})
	o.StringVar(&o.report, "report", "", "also save the report in this `file`, as JSON")
	return o
}

func addTo(list *[]string) func(string) error {
	return func(value string) error {
		*list = append(*list, value)
		return nil
	}
}

func addPattern(list *[]string) func(string) error {
	return func(value string) error {
		if _, err := path.Match(value, ""); err != nil {
			return fmt.Errorf(`%w; put a \ before a [ that stands for itself`, err)
		}
		return addTo(list)(value)
	}
}

func addKinds(list *[]leakcheck.Kind) func(string) error {
	return func(value string) error {
		for name := range strings.SplitSeq(value, ",") {
			kind := leakcheck.Kind(strings.TrimSpace(name))
			if !slices.Contains(leakcheck.Kinds(), kind) {
				return fmt.Errorf("there is no kind %q; choose from %s", kind, strings.Trim(fmt.Sprint(leakcheck.Kinds()), "[]"))
			}
			*list = append(*list, kind)
		}
		return nil
	}
}

func (o *options) help() error {
	fmt.Printf("%s\n\n", o.synopsis)
	o.SetOutput(os.Stdout)
	o.PrintDefaults()
	return exitCode(0)
}

// destination returns the absolute path of a file that is to be written at the end. What would
// keep it from being written is better said before a long run than after.
func destination(flagName, file string) (string, error) {
	file, err := filepath.Abs(file)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(file)
	switch {
	case err == nil && info.IsDir():
		return "", misusef("-%s names the directory %s; name a file", flagName, file)
	case err == nil:
		return file, nil
	}
	trial, err := os.CreateTemp(filepath.Dir(file), ".tenure-")
	if err != nil {
		return "", misusef("-%s: no file can be made in %s (%w); name a file in a directory that you can write", flagName, filepath.Dir(file), errors.Unwrap(err))
	}
	return file, errors.Join(trial.Close(), os.Remove(trial.Name()))
}
