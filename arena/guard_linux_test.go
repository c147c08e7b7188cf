//go:build !tenure_posix

package arena_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/test/testenv"
)

func TestGuardHoldsBoundedMappings(t *testing.T) {
	_, a := guarded(t)
	before := testenv.Must(procfs.CountMappings(procfs.Self))
	for range 3000 {
		bytesIn(a, 8)
		m := a.Mark()
		bytesIn(a, 2*page)
		require.NoError(t, a.Rewind(m))
	}
	assert.Less(t, testenv.Must(procfs.CountMappings(procfs.Self)), before+1000)
}
