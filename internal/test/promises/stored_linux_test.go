//go:build !tenure_posix

package promises

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
)

func TestSegmentLeftByAnEarlierReleaseOpensAndIsKnownAsStale(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	name := fmt.Sprint("tenure-test-stored-", os.Getpid())
	require.NoError(t, os.WriteFile("/dev/shm/"+name, []byte{1, 2, 3}, 0o600|os.ModeSticky))
	assert.Equal(t, []byte{1, 2, 3}, testenv.Must(shm.OpenNamed[byte](lifecycle.NewTestScope(t), name, shm.Shape{3})).Data())
	assert.Equal(t, []string{name}, testenv.Must(shm.RemoveStale(name)))
}
