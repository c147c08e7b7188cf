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
