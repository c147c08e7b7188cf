//go:build !tenure_posix

package sys_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func TestFreeSpaceIsNotCappedByTheAddressSpace(t *testing.T) {
	if !testenv.Alone(t, testenv.OwnMounts) {
		return
	}
	lifecycle.AssertNoLeaks(t)
	dir := t.TempDir()
	testenv.Tmpfs(t, dir, "8g")
	f := testenv.Must(os.Open(dir))
	defer f.Close()
	free, inMemory, err := sys.Available(int(f.Fd()))
	require.NoError(t, err)
	assert.Equal(t, []any{int64(8 << 30), true}, []any{free, inMemory})
}
