package sys

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBuildModeTellsALibraryFromAProgram(t *testing.T) {
	for mode, want := range map[string]bool{"exe": false, "pie": false, "c-shared": true, "c-archive": true, "plugin": true} {
		assert.Equal(t, want, buildsLibrary([]debug.BuildSetting{{Key: "-buildmode", Value: mode}}), mode)
	}
	library, known := IsLibrary()
	assert.True(t, known && !library)
}
