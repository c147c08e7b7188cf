//go:build linux && (amd64 || arm64)

package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/internal/test/testenv"
)

func TestTheCrashOfAStaleSliceNamesTheResourceAndItsCloser(t *testing.T) {
	testenv.Slow(t)
	needsC(t)
	m := newModule(t, "stale", "1.25.0")
	m.write("go.work", "go 1.25.0\n\nuse (\n\t.\n\t\""+testenv.Must(filepath.Abs("../.."))+"\"\n)\n")
	m.env = append(m.env, "GOFLAGS=")
	m.goCommand("list", "-deps", "-test") // It may write go.work.sum.
	for test, usual := range map[string]string{
		"TestOnAnotherGoroutine": "unexpected fault address",
		"TestInC":                "signal arrived during cgo execution",
		"TestInsideUse":          "panic: runtime error: invalid memory address",
	} {
		o := m.expect(failed, "test", "-run="+test)
		assert.Regexp(t, `(?m)^tenure: that address was in run/first-frame, which was closed by m\.dropFrame \(\S+/stale_test\.go:\d+\), called from m\.reuse`, o.stdout)
		assert.Contains(t, o.stdout, usual)
	}
	o := m.expect(failed, "test", "-run=TestUnrelatedFault")
	assert.Contains(t, o.stdout, "unexpected fault address")
	assert.NotContains(t, o.stdout, "that address was in")
	m.expect(0, "test", "-run=TestClean")
}
