package samples

import (
	"testing"

	"github.com/tenure/tenure/lifecycle"
)

func newEnv(*testing.T, *lifecycle.Scope) interface{ Step() } { return nil }

// Here is a sample.
