package procfs

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/windows"

	"github.com/tenure/tenure/internal/wait"
)

// Wine answers at once where Windows would wait, so the question here blocks by itself.
func TestHandleThatDoesNotAnswerIsGivenUpAndAskedAgainLater(t *testing.T) {
	const h = windows.Handle(1 << 20)
	resume, asked := make(chan struct{}), 0
	question := func(windows.Handle) string { <-resume; asked++; return "answer" }
	assert.Equal(t, "fallback", ask(h, "fallback", question))
	assert.Equal(t, "fallback", ask(h, "fallback", question))
	close(resume)
	first, _ := unanswered.Load(h)
	require.NoError(t, wait.For(first.(*wait.Event), wait.Exits{}))
	assert.Equal(t, 1, asked)
	assert.Equal(t, "answer", ask(h, "fallback", question))

	busy, file := Descriptor{FD: 4, Target: unnamedFile}, Descriptor{FD: 4, Target: `C:\log`}
	assert.True(t, busy.IsStill(file) && file.IsStill(busy))
}
