package leakcheck

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/internal/origin"
)

func TestFramesThatHelpAreChosen(t *testing.T) {
	standard := func(fn any) origin.Frame { return origin.Expand([]uintptr{reflect.ValueOf(fn).Pointer() + 1})[0] }
	var inC []origin.Frame
	for i := range 20 {
		inC = append(inC, origin.Frame{Function: fmt.Sprint("c", i), Library: "lib.so"})
	}
	open, tenure := standard(os.ReadFile), origin.Frame{Function: origin.Module + "shm.NewArray", File: "array.go"}
	user, undotted := origin.Frame{Function: "example.com/sim.Load", File: "/src/sim.go"}, origin.Frame{Function: "sim.Run", File: "/src/sim/run.go"}

	assert.Equal(t, slices.Concat(inC[:5], []origin.Frame{{Function: "..."}}, inC[18:], []origin.Frame{tenure, user, undotted}),
		chooseFrames(slices.Concat(inC, []origin.Frame{open, open, tenure, user, open, undotted})))
	assert.Equal(t, []origin.Frame{open, open}, chooseFrames([]origin.Frame{open, open}), "with no frame of the user's, any is better than none")
}

func TestOneCallFromGoIsPrintedOnce(t *testing.T) {
	leak := func(function string) Leak {
		return Leak{Kind: Descriptor, Count: 1, Stack: []origin.Frame{{Function: function}, {Function: "C.create"}, {Function: "sim.New", File: "sim.go", Line: 7}}}
	}
	assert.Regexp(t, `(?s)open\n +C.create\n +sim.New \(sim.go:7\)\n.*made by: fopen, called from Go as above$`, Report{Leaks: []Leak{leak("open"), leak("fopen")}}.String())
}

func TestNamesCannotSteerATerminal(t *testing.T) {
	report := Report{Leaks: []Leak{{Kind: Descriptor, Count: 1, Names: []string{"a\x1b[2J\nno leaks", "größe"}}}}
	assert.Contains(t, report.String(), "\n    \"a\\x1b[2J\\nno leaks\"\n    größe\n")
}
