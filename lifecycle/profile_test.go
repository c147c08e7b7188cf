package lifecycle_test

import (
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
)

func TestProfileStacksBeginAtTheCallIntoTheLibrary(t *testing.T) {
	root := checked(t)
	testenv.Tracing(t, tracing.On)
	s := root.Child("s")
	testenv.Must(s.Defer("x", nothing))
	var text strings.Builder
	require.NoError(t, pprof.Lookup(lifecycle.ProfileName).WriteTo(&text, 1))
	for _, call := range []string{"Child", "Defer"} {
		assert.Regexp(t, `@.*\n#.*lifecycle\.\(\*Scope\)\.`+call+`\+.*\n#.*TestProfileStacks`, text.String())
	}
	assert.NotContains(t, text.String(), "internal/origin")
}
