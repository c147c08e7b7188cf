package errs

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCatchKeepsTheCauseAndTheStack(t *testing.T) {
	err := func() (err error) {
		defer Catch(&err)
		panic(io.EOF)
	}()
	assert.ErrorIs(t, err, io.EOF)
	assert.Regexp(t, `(?s)^panic: EOF\n.*errs_test.go`, err.Error())
}

func TestBacklogCountsWhatItDrops(t *testing.T) {
	var b Backlog
	for range maxKept + 3 {
		b.Add(io.EOF)
		b.Add(nil)
	}
	err := b.Take("reads failed")
	assert.ErrorIs(t, err, io.EOF)
	assert.Regexp(t, `^(EOF; ){8}and 3 more reads failed$`, err.Error())
	assert.NoError(t, b.Take("reads failed"))
}
