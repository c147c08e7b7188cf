package testenv

import (
	"flag"
	"os"
	"runtime"
	"testing"
)

// OverlapWaits is for the TestMain of a package that uses [Aside]. It lets more tests run at
// once than there are processors, unless -parallel says otherwise.
func OverlapWaits() { Check(flag.Set("test.parallel", "10")) }

// Aside is [Alone] for a test that spends its time waiting. It runs beside others of its
// kind, and yet has every leak check, since its process has no other test. It is not for
// one whose work must beat a timeout of under a second. Where starting this binary is
// slow or impossible, it returns true at once.
func Aside(t *testing.T) bool {
	t.Helper()
	if Emulated() || runtime.GOOS == "windows" {
		return true
	}
	Parallel(t)
	return Alone(t, nil)
}

// Parallel is t.Parallel for a test whose subtests call [Aside]. In their processes it does nothing.
func Parallel(t *testing.T) {
	if os.Getenv(aloneVar) == "" {
		t.Parallel()
	}
}
