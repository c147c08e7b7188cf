// Package exampletest sets up the tests of the examples that use workers.
package exampletest

import (
	"testing"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm/worker"
)

// Main is the whole of a TestMain.
func Main(m *testing.M) {
	worker.Main()
	testenv.ShareSettings()
	lifecycle.VerifyTestMain(m)
}

// Begin is the first line of a test.
func Begin(t *testing.T) {
	t.Helper()
	testenv.Native(t)
	lifecycle.AssertNoLeaks(t)
}
