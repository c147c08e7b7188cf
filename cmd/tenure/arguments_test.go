package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/lifecycle"
)

func TestACommandLineIsReadAsGoTestReadsIt(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	for line, want := range map[string]string{
		"":                                   "[] [] []",
		"-run -v ./a ./b --race":             "[-run=-v -race=true] [./a ./b] []",
		"./a -patience 1s -tags x -test.v":   "[-tags=x -v=true] [./a] []",
		"./a -update golden -count 1":        "[-count=1] [./a] [-update golden]",
		"-update=1 ./a -v":                   "[] [] [-update=1 ./a -v]",
		"./a -short=false stray -v":          "[-short=false] [./a] [stray -v]",
		"./a -args -report x":                "[] [./a] [-report x]",
		"-ignore-file -race ./a -- -x":       "[] [./a] [-- -x]",
		"-ldflags=-X=a=b -buildvcs -json ./": "[-ldflags=-X=a=b -buildvcs=true -json=true] [./] []",
	} {
		a, err := newOptions("test", "").parseTest(strings.Fields(line))
		require.NoError(t, err, line)
		assert.Equal(t, want, fmt.Sprint(a.allFlags(), a.packages, a.rest), line)
	}
}

func TestACommandLineIsReadAsGoRunReadsIt(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	for line, want := range map[string]string{
		"-race -tags x . -race":  "[-race=true -tags=x] [.] [-race]",
		"a.go b.go input c.go":   "[] [a.go b.go] [input c.go]",
		"-report r -- ./a b.go ": "[] [./a] [b.go]",
	} {
		a, err := newOptions("run", "").parseRun(strings.Fields(line))
		require.NoError(t, err, line)
		assert.Equal(t, want, fmt.Sprint(a.allFlags(), a.packages, a.rest), line)
	}
}

func FuzzWhatIsPassedOnIsReadAlikeAgain(f *testing.F) {
	for _, line := range []string{"-run -v ./a ./b --race", "./a -update golden -count 1", "-also=thread ./a -args -x", "-tags= - -- -", "-test.v=1 -patience"} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if strings.Contains(line, "-C") || strings.Contains(line, "-h") {
			t.Skip("those flags act at once")
		}
		a, err := newOptions("test", "").parseTest(strings.Fields(line))
		if err != nil {
			require.ErrorAs(t, err, new(misuse))
			return
		}
		again, err := newOptions("test", "").parseTest(slices.Concat(a.allFlags(), a.packages, []string{"-args"}, a.rest))
		require.NoError(t, err)
		assert.Equal(t, []any{a.flags, a.packages, a.rest}, []any{again.flags, again.packages, again.rest})
	})
}
