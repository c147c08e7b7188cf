package main

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/tenure/tenure/internal/agent/known"
)

const (
	testSynopsis = `usage: tenure test [flags] [packages]

It runs go test, and fails the tests that leak. It takes go test's flags, and these:`
	defaultKnownFile = "tenure-known.json"
)

// A testRun is one use of tenure test.
type testRun struct {
	*options
	*arguments
	*build
	knownFile string
	record    bool
	known     known.Leaks // is nil if there is no file
}

func test(words []string) (err error) {
	t := testRun{options: newOptions("test", testSynopsis)}
	t.StringVar(&t.knownFile, "known", "", "the `file` of known leaks, which fail no test (default "+defaultKnownFile+" beside go.mod)")
	t.BoolVar(&t.record, "record", false, "write the leaks that are found to the file of known leaks")
	if t.arguments, err = t.parseTest(words); err != nil {
		return err
	}
	if t.value("c") == "true" {
		return misusef("-c would leave a binary that checks nothing; to run the tests under another program, use -exec")
	}
	if t.value("fuzz") != "" {
		say("fuzzing runs its inputs in other processes, which are not checked; run without -fuzz to check the seeds and the corpus in testdata")
	}
	if t.build, err = newBuild(t.arguments, "-test"); err != nil {
		return err
	}
	if err := t.prepareFiles(); err != nil {
		return err
	}
	if err := t.instrument(t.arguments); err != nil {
		return err
	}
	return t.run()
}

// prepareFiles reads the known leaks, and makes sure of where to write.
func (t *testRun) prepareFiles() (err error) {
	if t.report != "" {
		if t.report, err = destination("report", t.report); err != nil {
			return err
		}
	}
	optional := t.knownFile == "" || t.record
	if t.knownFile == "" { // At the top of a workspace there may be no go.mod.
		t.knownFile = filepath.Join(filepath.Dir(cmp.Or(onlyFile(t.GOMOD), onlyFile(t.GOWORK))), defaultKnownFile)
	}
	if t.record {
		t.knownFile, err = destination("record", t.knownFile)
	} else {
		t.knownFile, err = filepath.Abs(t.knownFile)
	}
	if err != nil {
		return err
	}
	t.known, err = known.Read(t.knownFile)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case err == nil || missing && optional:
		return nil
	case missing:
		return misusef("there is no file of known leaks at %s; add -record to make it", t.knownFile)
	}
	return misuse{err}
}

// hasWrapper reports whether another program runs the test binaries.
func (t *testRun) hasWrapper() bool {
	return t.value("exec") != "" || strings.Contains(t.GOFLAGS, "-exec")
}

// onlyFile drops the values by which go env says that there is no such file.
func onlyFile(value string) string {
	if value == os.DevNull || value == "off" {
		return ""
	}
	return value
}

func (t *testRun) run() (err error) {
	settings := t.settings(t.options)
	settings.Environment, settings.Recording = t.originalEnvironment(), t.record
	if t.known != nil {
		settings.Known, settings.KnownDigest = t.knownFile, fmt.Sprintf("%x", sha256.Sum256(t.known.Encode()))
	}
	// A new directory among the settings keeps go test from answering out of its cache of results.
	if t.record || t.report != "" || t.foreign || t.hasWrapper() {
		if settings.Results, err = os.MkdirTemp(t.cache, "results-"); err != nil {
			return err
		}
		defer os.RemoveAll(settings.Results) //nolint:errcheck // The cache is trimmed later.
	}
	args := slices.Concat([]string{"test"}, t.allFlags(), t.arguments.packages)
	if len(t.rest) > 0 {
		args = slices.Concat(args, []string{"-args"}, t.rest)
	}
	cmd := t.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Env = os.Stdin, os.Stdout, append(cmd.Env, variableOf(settings))

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- passedOn(cmd.Wait()) }()
	for interrupted := false; ; interrupted = true {
		select {
		case sig := <-signals:
			_ = cmd.Process.Signal(sig) // It may have ended.
		case verdict := <-ended:
			if interrupted {
				return errors.New("interrupted; nothing was saved")
			}
			return cmp.Or(t.conclude(settings.Results, verdict == nil), verdict)
		}
	}
}
