package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSwitchesMoveNoLine(t *testing.T) {
	got, err := withSwitches("m", "a.go", []byte(`package a
func f() error {
	defer x.Close()
	x.Read()
	_ = int(C.ZSTD_freeCCtx(p))
	return os.Remove(
		name)
}`))
	require.NoError(t, err)
	require.Equal(t, []string{
		`package a; import "m/trialswitch"`,
		`func f() error {`,
		`	if trialswitch.Keeps("a.go:3:8") { defer x.Close() }`,
		`	x.Read()`,
		`	_ = int(func() (trialResult C.size_t) { if trialswitch.Keeps("a.go:5:10") { trialResult = C.ZSTD_freeCCtx(p) }; return }())`,
		`	return func() (trialResult error) { if trialswitch.Keeps("a.go:6:9") { trialResult = os.Remove(`,
		`		name) }; return }()`,
		`}`,
	}, strings.Split(string(got), "\n"))
}
