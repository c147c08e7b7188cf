package lifecycle_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func traced(t *testing.T) *lifecycle.Scope {
	if asShipped {
		t.Skip("this needs tracing")
	}
	return checked(t)
}

func unloadEarly(end func() error) { testenv.Check(end()) }

func TestErrClosedSaysWhoClosedOnlyWhileTracing(t *testing.T) {
	root, j := checked(t), new(journal)
	for name, end := range map[string]func(*lifecycle.Scope, *lifecycle.Ref[string]) error{
		"ref":      func(_ *lifecycle.Scope, r *lifecycle.Ref[string]) error { return r.Close() },
		"detach":   func(_ *lifecycle.Scope, r *lifecycle.Ref[string]) error { return r.Handle().Detach() },
		"scope":    func(s *lifecycle.Scope, _ *lifecycle.Ref[string]) error { return s.Close() },
		"shutdown": func(s *lifecycle.Scope, _ *lifecycle.Ref[string]) error { return s.Shutdown(t.Context()) },
	} {
		s := root.Child(name, lifecycle.Unordered(), lifecycle.OnThread())
		j.add(s, "other")
		inner := s.Child("inner")
		r := j.own(inner, "model")
		unloadEarly(func() error { return end(s, r) })
		require.NoError(t, r.Close())
		errors := []error{
			r.Use(ignore), errorOf(r.Borrow()), errorOf(r.Peek()), lifecycle.Part(r, 1).Use(ignore), errorOf(r.Share(root)), r.Handle().MoveTo(root),
			r.Handle().SetCost(lifecycle.Usage{}), errorOf(root.Defer("x", nothing, lifecycle.DependsOn(r.Handle()))),
		}
		if name == "scope" || name == "shutdown" {
			errors = append(errors, errorOf(inner.Defer("x", nothing)), inner.Run("x", ignore), inner.DoOnThread(nothing), inner.Child("x").DoOnThread(nothing))
		}
		for i, err := range errors {
			require.ErrorIs(t, err, lifecycle.ErrClosed)
			if asShipped {
				assert.True(t, strings.HasSuffix(err.Error(), "already closed"), err)
			} else {
				assert.Regexp(t, `already closed, by .*unloadEarly \(.*diagnosis_test.go:\d+\)`, err.Error(), name, i)
			}
		}
	}
}

func borrowAndKeep(r *lifecycle.Ref[string]) lifecycle.Loan[string] { return testenv.Must(r.Borrow()) }

func TestAStuckShutdownNamesEachUser(t *testing.T) {
	t.Parallel()
	s, j := traced(t), new(journal)
	model, mesh := j.own(s, "model"), j.own(s, "mesh")
	loan := borrowAndKeep(mesh)
	defer loan.Return()
	require.NoError(t, lifecycle.HandOver(mesh, model))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	// A Shutdown has a way out, so it may be called here.
	err := lifecycle.Part(model, 1).Use(func(int) error { return s.Shutdown(ended) })
	require.ErrorIs(t, err, lifecycle.ErrBusy)
	assert.Regexp(t, `model is in use through a loan to \S*borrowAndKeep \(.*, and by \S*TestAStuckShutdownNamesEachUser \(`, err.Error())
}

func init() {
	roles["stuck"] = func([]string) {
		s := lifecycle.NewScope("run\x1b", lifecycle.Unordered())
		first, other := borrowAndKeep(new(journal).own(s, "model")), borrowAndKeep(new(journal).own(s, "mesh"))
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			first.Return()
			other.Return()
		}()
		unloadEarly(s.Close)
	}
}

func TestACloseThatWaitsSaysSoOnce(t *testing.T) {
	t.Parallel()
	traced(t)
	testenv.Native(t)
	cmd := testenv.Command("stuck")
	stdin, stderr := testenv.Must(cmd.StdinPipe()), bufio.NewReader(testenv.Must(cmd.StderrPipe()))
	require.NoError(t, cmd.Start())
	line, _ := stderr.ReadString('\n')
	require.NoError(t, stdin.Close())
	assert.Empty(t, string(testenv.Must(io.ReadAll(stderr))))
	require.NoError(t, cmd.Wait())
	assert.Regexp(t, `^lifecycle: "the Close of run\\x1b.* by \S*unloadEarly \(.* has waited for 3s.* in use through a loan to \S*borrowAndKeep \(`, line)
}

func TestClosingInsideItsOwnUsePanicsAndChangesNothing(t *testing.T) {
	root, j := traced(t), new(journal)
	s := root.Child("thread", lifecycle.OnThread())
	model := j.own(root, "model")
	data := j.own(s, "data", lifecycle.DependsOn(model.Handle()))
	for name, closeIt := range map[string]func() error{
		"itself": data.Close, "its scope": s.Close, "an ancestor": root.Close, "a dependency": model.Close,
		"from a thread": func() error { return s.DoOnThread(data.Close) },
		"from one of several at once": func() error {
			together := root.Child("together", lifecycle.Unordered())
			_, _ = together.Defer("x", nothing)
			_, _ = together.Defer("wrapper", data.Close)
			return together.Close()
		},
		"from a release": func() error { return testenv.Must(root.Defer("x", data.Close)).Close() },
	} {
		var recovered any
		func() {
			defer func() { recovered = recover() }()
			_ = lifecycle.Part(data, 1).Use(func(int) error { return closeIt() })
		}()
		assert.Regexp(t, `Use of \S*/thread/data that it is inside.*\n\tUse: .*diagnosis_test.go:\d+.*\n\tClose: .*`, fmt.Sprint(recovered), name)
		require.NoError(t, data.Use(ignore))
	}
	assert.Empty(t, j.String())

	// None of these waits for itself.
	twin, loan := testenv.Must(data.Share(s)), borrowAndKeep(model)
	require.NoError(t, data.Use(func(string) error { return twin.Close() }))
	j.addThen(s, "newest", func() error { return data.Use(func(string) error { return s.Close() }) })
	require.NoError(t, s.Close())
	go func() {
		testenv.Until(t, "the close has begun", func() bool { return model.Use(ignore) != nil })
		loan.Return()
	}()
	require.NoError(t, model.Close())
	assert.Equal(t, "newest data model", j.String())
}

func TestAThreadBoundValueIsRefusedElsewhere(t *testing.T) {
	root, j := checked(t), new(journal)
	s := root.Child("gl", lifecycle.OnThread())
	assert.ErrorContains(t, errorOf(lifecycle.Own(root, "texture", 1, ignore, lifecycle.ThreadBound())), "make it with lifecycle.OnThread")
	texture := j.own(s, "texture", lifecycle.ThreadBound())
	given := j.own(s, "texture", lifecycle.ThreadBound())
	require.NoError(t, lifecycle.HandOver(given, j.own(s, "parent")))
	for _, r := range []*lifecycle.Ref[string]{texture, given, lifecycle.Part(texture, "level"), testenv.Must(texture.Share(s))} {
		assert.NoError(t, s.DoOnThread(func() error { return r.Use(ignore) }))
		for _, err := range []error{r.Use(ignore), errorOf(r.Peek()), root.Child("other", lifecycle.OnThread()).DoOnThread(func() error { return r.Use(ignore) })} {
			if asShipped {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, "gl/texture: it is bound to the thread of its scope")
			}
		}
	}
}
