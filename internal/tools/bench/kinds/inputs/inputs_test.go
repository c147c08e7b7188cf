package inputs

import (
	"os"
	"strconv"
	"testing"

	"go.uber.org/goleak"

	"github.com/tenure/tenure/lifecycle"
)

// TestInput runs the input that package kinds has chosen, under the checker that it has chosen.
func TestInput(t *testing.T) {
	i, err := strconv.Atoi(os.Getenv("INPUT"))
	if err != nil {
		t.Skip("it is run by go run ./kinds")
	}
	switch os.Getenv("CHECKER") {
	case "tenure":
		lifecycle.AssertNoLeaks(t, lifecycle.Also(lifecycle.LeakGoroutine, lifecycle.LeakTempFile))
	case "goleak":
		defer goleak.VerifyNone(t)
	}
	All[i].Run()
}
