//go:build !linux

package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func TestMain(m *testing.M) {
	testenv.Play(map[string]func([]string){"tenure": func([]string) { main() }})
	lifecycle.VerifyTestMain(m)
}

func TestEachCommandSaysThatItNeedsLinux(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	for _, args := range [][]string{{"test", "."}, {"run", "."}, {"watch", "1"}} {
		cmd := testenv.Command("tenure", args...)
		out, _ := cmd.CombinedOutput()
		assert.Equal(t, misused, cmd.ProcessState.ExitCode(), args)
		assert.Regexp(t, `^tenure.*needs Linux.*; here, call .*\n$`, string(out))
	}
}
