//go:build linux || darwin || windows

package promises

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
)

// The files in testdata stand for users' own. Add to them; never rewrite them.

func TestStoredJSONOpensWhole(t *testing.T) {
	for name, value := range map[string]any{"report-1.json": new(lifecycle.Report), "snapshot-1.json": new(lifecycle.Snapshot)} {
		stored := testenv.Must(os.ReadFile("testdata/" + name))
		require.NoError(t, json.Unmarshal(stored, value))
		assert.JSONEq(t, string(stored), string(testenv.Must(json.Marshal(value))))
	}
}

func TestStoredArrayOpensWhole(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	a := testenv.Must(shm.OpenFile[float32](lifecycle.NewTestScope(t), "testdata/array-1.npy", shm.ReadOnly()))
	assert.Equal(t, "[2 3] [0 0.5 1 1.5 2 2.5]", fmt.Sprint(a.Shape(), a.Data()))
}
