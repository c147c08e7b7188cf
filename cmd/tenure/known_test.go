//go:build linux && (amd64 || arm64)

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/internal/test/testenv"
)

const oldCode = `package m

import (
	"os"
	"syscall"
	"testing"
)

func TestOld(t *testing.T) {
	if os.Getenv("SKIP") != "" {
		t.Skip()
	}
	// before
	t.Run("sub", func(t *testing.T) {
		syscall.Dup(0)
		// beside
	})
}

func TestOther(t *testing.T) { go func() { select {} }() }
`

func TestOnlyNewLeaksFailOnceTheOldAreRecorded(t *testing.T) {
	m := newModule(t, "", "1.21")
	m.write("inner/m_test.go", oldCode)
	assert.Contains(t, m.expect(0, "test", "-C", "inner", "-record", "-patience=0").stderr, "now has 2 known leaks")
	recorded := m.read(defaultKnownFile)

	// A wait for a leak that is known would outlast the test.
	m.write("inner/m_test.go", strings.Replace(oldCode, "// before", "\n\ndefer func() {}()\n", 1))
	assert.Contains(t, m.expect(0, "test", "-v", "-patience=1h", "./...").stdout, "known leaks remain at 1 place")
	m.expect(0, "test", "-patience=1h", "-gcflags=-l", "./...")

	m.write("inner/m_test.go", strings.Replace(oldCode, "// beside", "syscall.Dup(1)", 1)+"func TestNew(t *testing.T) { syscall.Dup(0) }\n")
	found, o := m.test("-patience=0", "./...")
	assert.Equal(t, map[string][]string{"TestOld": {"descriptor m_test.go:15", "descriptor m_test.go:16"}, "TestNew": {"descriptor m_test.go:21"}}, found, o)

	// A test that has not run in full keeps its leaks, and one that has been mended loses them.
	m.write("inner/m_test.go", strings.Replace(oldCode, "select {}", "", 1))
	m.expect(0, "test", "-record", "-patience=0", "-run=Old", "./...")
	assert.Equal(t, recorded, m.read(defaultKnownFile))
	m.env = append(m.env, "SKIP=1")
	m.expect(0, "test", "-record", "-patience=1m", "./...")
	assert.Contains(t, m.read(defaultKnownFile), "TestOld")
	assert.NotContains(t, m.read(defaultKnownFile), "TestOther")
}

func TestKnownLeaksOutlastTheChoiceOfTests(t *testing.T) {
	testenv.Slow(t)
	m := newModule(t, "", "1.21")
	m.write("m_test.go", `package m
import ("sync"; "syscall"; "testing")
var shared = sync.OnceFunc(func() { syscall.Dup(0) })
func TestA(t *testing.T) { shared() }
func TestB(t *testing.T) { shared() }
func BenchmarkC(b *testing.B) { syscall.Dup(0) }`)
	assert.Contains(t, m.expect(0, "test", "-record", "-patience=0", "-bench=.", "-benchtime=1x").stderr, "now has 2 known leaks")
	m.expect(0, "test", "-run=TestB")
	assert.Contains(t, m.expect(0, "test", "-record", "-patience=0").stderr, "now has 2 known leaks")
}

func TestADamagedFileOfKnownLeaksIsLeftAsItIs(t *testing.T) {
	m := newModule(t, "", "1.21")
	m.write("m_test.go", oldCode)
	m.write(defaultKnownFile, `{"version": 1, "leaks": [`)
	for _, flag := range []string{"-record", "-v"} {
		assert.Regexp(t, `^tenure: the file of known leaks .*tenure-known.json is damaged at line 1 .*\n$`, m.expect(misused, "test", flag).stderr)
	}
	assert.Equal(t, `{"version": 1, "leaks": [`, m.read(defaultKnownFile))
}
