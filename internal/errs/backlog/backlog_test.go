package backlog

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBacklogCountsWhatItDrops(t *testing.T) {
	var b Errors
	for range maxKept + 3 {
		b.Add(io.EOF)
		b.Add(nil)
	}
	err := b.Take("reads failed")
	assert.ErrorIs(t, err, io.EOF)
	assert.Regexp(t, `^(EOF; ){8}and 3 more reads failed$`, err.Error())
	assert.NoError(t, b.Take("reads failed"))
}
