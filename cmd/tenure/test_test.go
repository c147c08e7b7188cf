//go:build linux && (amd64 || arm64)

package main

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
)

func checkKinds(t *testing.T, flags ...string) {
	m := newModule(t, "kinds", "1.14")
	t.Parallel() // Most of the time is patience.
	// The tests that leak wait only for their own goroutines to return. The clean ones, below, get all that a busy machine may take.
	found, o := m.test(append(flags, "-json", "-patience=500ms", "-parallel=8", "-skip=Clean")...)
	want := m.expected("leaks_test.go")
	require.Len(t, want, 24)
	assert.Equal(t, want, found, o.stdout)
	assert.Contains(t, o.stdout, "anon_inode:inotify, in TestParallelInSubtest/inner")
	assert.NotContains(t, o.stdout, "/tenure/go-", "the paths of the standard library are the user's")

	var failures []string
	for line := range strings.Lines(o.stdout) {
		var event struct{ Action, Test string }
		require.NoError(t, json.Unmarshal([]byte(line), &event))
		if event.Action == "fail" {
			failures = append(failures, event.Test)
		}
	}
	assert.ElementsMatch(t, append(slices.Collect(maps.Keys(want)), ""), failures)

	o = m.expect(failed, append([]string{"test", "-v", "-patience=20s", "-parallel=8", "-run=Clean|ParallelCollectedMapping"}, flags...)...)
	assert.Equal(t, 1, strings.Count(o.stdout, "--- FAIL"), o)
	assert.Equal(t, 8, strings.Count(o.stdout, "\n--- PASS: TestClean"), o)
	assert.NotContains(t, o.String(), "after the last test")
}

func TestEachKindHasItsLineAndItsTest(t *testing.T) { checkKinds(t) }

func TestEachKindIsFoundUnderTheRaceDetector(t *testing.T) {
	testenv.Slow(t)
	needsC(t)
	checkKinds(t, "-race")
}

func TestCCodeIsCheckedWithoutAnImport(t *testing.T) {
	testenv.Slow(t)
	needsC(t)
	m := newModule(t, "native", "1.17")
	found, o := m.test("-patience=0")
	want := m.expected("native.go")
	want[""] = want["TestParallelBlock"] // It is found after the last test.
	delete(want, "TestParallelBlock")
	assert.Equal(t, want, found, o)
	assert.Contains(t, o.stdout, "open_null (")
}

func TestTestMainAndExamplesAreCheckedAtExit(t *testing.T) {
	testenv.Slow(t)
	m := newModule(t, "setup", "1.21")
	t.Parallel() // Most of the time is patience.
	found, o := m.test("-run=Example|KeepAlive")
	marked := m.marked("setup_test.go")
	assert.Equal(t, map[string][]string{"": slices.Concat(marked["Example"], marked["TestMain"], marked["init"])}, found, o)
	m.expect(0, "test", "-run=Example", "-ignore-function=m.Example", "-ignore-kind=temp-file")
}

func TestAResponseThatIsNeverClosedHasTheLineOfItsRequest(t *testing.T) {
	testenv.Slow(t)
	m := newModule(t, "setup", "1.21")
	found, o := m.test("-run=Body", "-patience=0", "-ignore-kind=temp-file")
	assert.Subset(t, found["TestBody"], []string{"descriptor setup_test.go:38", "goroutine setup_test.go:38"}, o)
	assert.NotContains(t, strings.Join(found["TestBody"], " "), "nowhere")
}

func TestATestAnswersOnlyForItsOwnWork(t *testing.T) {
	testenv.Slow(t)
	m := newModule(t, "others", "1.16")
	t.Parallel() // Most of the time is patience.
	found, o := m.test("-patience=500ms")
	want := m.marked("others_test.go")
	want[""] = want["TestLate"]
	delete(want, "TestLate")
	open := want["TestOpenAndNeverRemoved"]
	want["TestOpenAndNeverRemoved"] = append(open, strings.Replace(open[0], "descriptor", "temp-file", 1))
	assert.Equal(t, want, found, o)
}

const (
	leakyLibrary = "package lib\n\nimport \"syscall\"\n\nfunc Open() { syscall.Dup(0) }\n"
	usesLibrary  = "package m_test\n\nimport (\n\"testing\"\n\"example.com/lib\"\n)\n\nfunc TestOpen(t *testing.T) { lib.Open() }\n"
)

func withLibrary(t *testing.T, goVersion string) *module {
	m := newModule(t, "", goVersion)
	m.write("m_test.go", usesLibrary)
	m.write("lib/go.mod", "module example.com/lib\n\ngo 1.14\n")
	m.write("lib/lib.go", leakyLibrary)
	m.env = append(m.env, "GOPROXY=off", "GOMODCACHE="+t.TempDir())
	return m
}

func TestVendoredModulesNeedNoNetwork(t *testing.T) {
	testenv.Slow(t)
	m := withLibrary(t, "1.14")
	m.goCommand("mod", "edit", "-require=example.com/lib@v1.0.0", "-replace=example.com/lib=./lib")
	m.goCommand("mod", "vendor")
	require.NoError(t, os.RemoveAll(m.dir+"/lib"))
	m.env = append(m.env, "CGO_ENABLED=0")
	found, o := m.test("-patience=0", "./...")
	assert.Equal(t, map[string][]string{"TestOpen": {"descriptor lib.go:5"}}, found, o)
}

func TestWorkspacesCoverageAndVetWork(t *testing.T) {
	testenv.Slow(t)
	m := withLibrary(t, "1.18")
	m.env = append(m.env, "GOFLAGS=-buildvcs=false")
	m.write("go.work", "go 1.18\n\nuse (\n\t.\n\t./lib\n)\n")
	found, o := m.test("./...", "./lib", "-patience", "0", "-coverpkg", "example.com/lib")
	assert.Equal(t, map[string][]string{"TestOpen": {"descriptor lib.go:5"}}, found, o)
	assert.Contains(t, o.stdout, "coverage: 100.0%")
}

func TestAModuleThatUsesTenureHasItsScopesKnown(t *testing.T) {
	testenv.Slow(t)
	needsC(t)
	m := newModule(t, "owner", "1.25.0")
	root := testenv.Must(filepath.Abs("../.."))
	m.write("go.work", "go 1.25.0\n\nuse (\n\t.\n\t\""+root+"\"\n)\n")
	m.env = append(m.env, "GOFLAGS=")
	m.goCommand("list", "-deps", "-test") // It may write go.work.sum.
	found, o := m.test("-patience=100ms", "-v")
	assert.Equal(t, m.expected("owner_test.go"), found, o)
	assert.Equal(t, 2, strings.Count(o.stdout, "--- FAIL"), o)

	o = m.expect(misused, "test", "github.com/tenure/tenure/arena")
	assert.Contains(t, o.stderr, "is part of Tenure")
}

func TestAPassIsCachedUntilTheSettingsChange(t *testing.T) {
	testenv.Slow(t)
	m := newModule(t, "", "1.21")
	m.write("m_test.go", "package m\n\nimport (\n\"syscall\"\n\"testing\"\n)\n\nfunc TestDup(t *testing.T) { syscall.Dup(0) }\n")
	m.goCommand("test", ".")
	assert.NotContains(t, m.expect(0, "test", "-ignore-kind=descriptor", ".").stdout, "(cached)")
	assert.Contains(t, m.expect(0, "test", "-ignore-kind=descriptor", ".").stdout, "(cached)")
	m.expect(failed, "test", "-patience=0", ".")
}

func TestNamesStayText(t *testing.T) {
	m := newModule(t, "", "1.21")
	m.write("m_test.go", `package m
import ("os"; "testing")
func TestName(t *testing.T) { os.Create(os.TempDir() + "/\x1b[2J\n--- PASS: Forged") }`)
	o := m.expect(failed, "test", "-patience=0")
	assert.Contains(t, o.stdout, `\x1b[2J\n--- PASS: Forged`)
	assert.NotContains(t, o.stdout, "\x1b")
}

func TestAPackageThatDoesNotBuildFails(t *testing.T) {
	m := newModule(t, "", "1.21")
	m.write("m_test.go", "package m\n\nvar _ = missing\n")
	o := m.expect(failed, "test", "-record")
	assert.Contains(t, o.stdout, "[build failed]")
	assert.Contains(t, o.stderr, "m_test.go:3:9: undefined: missing")
	assert.NoFileExists(t, m.dir+"/"+defaultKnownFile)
}

func TestMisuseGetsOneLine(t *testing.T) {
	m := newModule(t, "", "1.21")
	m.write("m_test.go", "package m\n")
	for args, want := range map[string]string{
		"tset":                      "there is no command",
		"test -also=leak":           `there is no kind "leak"; choose from c-heap`,
		"test -patience":            "-patience needs a value",
		"test -patience=soon":       "-patience=soon",
		"test -patience=-1s":        "zero or more",
		"test -ignore-file=[":       "syntax error in pattern",
		"test -c":                   "checks nothing",
		"test -known=missing.json":  "add -record",
		"test -report=no/such/file": "no file can be made in",
		"test -report=.":            "names the directory",
		"test -C missing":           "no such file",
		"test -misspelt":            "a flag is neither Tenure's",
		"run":                       "name the package",
		"run -misspelt .":           "there is no flag -misspelt",
		"run .":                     "is not a main package",
		"toolexec":                  "is for the go command",
	} {
		o := m.expect(misused, strings.Fields(args)...)
		assert.Regexp(t, `^tenure: .*\n$`, o.stderr, args)
		assert.Contains(t, o.stderr, want)
	}
	assert.Contains(t, m.expect(misused, "test", "-exec", "env -i").stderr, "nothing was checked")
	m.expect(0, "test", "-exec", "env")
	m.expect(misused, "test", "-count=many")
	assert.Contains(t, m.expect(0, "help", "test").stdout, "-record")
}

func TestAGoThatCannotBeInstrumentedIsRefused(t *testing.T) {
	m := newModule(t, "", "1.21")
	// This Go is asked only what it is, and what it would build.
	m.write("root/src/syscall/syscall_linux.go", "package syscall\n")
	m.env = append(m.env, "PATH="+m.dir+":"+os.Getenv("PATH"))
	for version, want := range map[string]string{"go1.24.9": "use go1.25 or later", "go1.99.0": "its syscall/syscall_linux.go is not as expected"} {
		env := testenv.Must(json.Marshal(goEnv{GOROOT: m.dir + "/root", GOVERSION: version, GOOS: "linux", GOARCH: "amd64", GOCACHE: t.TempDir()}))
		require.NoError(t, os.WriteFile(m.dir+"/go", []byte("#!/bin/sh\n[ $1 = list ] || echo '"+string(env)+"'\n"), 0o777))
		o := m.expect(misused, "test")
		assert.Regexp(t, `^tenure: .*`+version+` cannot be instrumented.*`+want+`.*\n$`, o.stderr)
		assert.Empty(t, o.stdout)
	}
}
