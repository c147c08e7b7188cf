//go:build darwin || windows || (linux && tenure_posix)

package shm_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
)

const takesPagesBack = false

// resident can only go by the store's own account here.
func resident(st *shm.Store) int64 { return st.Stats().InUse + st.Stats().Idle }
func TestPagesThatCannotBeGivenBackStayChargedAndAreReused(t *testing.T) {
	s := checked(t).Child("s", lifecycle.Limit(lifecycle.Usage{Bytes: int64(4 * page)}))
	st := testenv.Must(shm.NewStore(s, 1<<30, shm.Keep(0)))
	first := testenv.Must(pages(s, st, 2))
	first.Data()[page] = 1
	require.NoError(t, first.Close())
	assert.ErrorIs(t, second(pages(s, st, 5)), lifecycle.ErrLimit)
	assert.EqualValues(t, 2*page, s.Usage().Bytes)
	assert.Equal(t, make([]byte, 4*page), testenv.Must(pages(s, st, 4)).Data())
}
