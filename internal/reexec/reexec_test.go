package reexec

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAProgramCanBeStartedAgain(t *testing.T) {
	path, err := Program()
	assert.NoError(t, err)
	assert.FileExists(t, path)
	assert.False(t, isLibrary(nil))
	for mode, want := range map[string]bool{"exe": false, "pie": false, "c-shared": true, "c-archive": true, "plugin": true} {
		assert.Equal(t, want, isLibrary(&debug.BuildInfo{Settings: []debug.BuildSetting{{Key: "-buildmode", Value: mode}}}), mode)
	}
}
