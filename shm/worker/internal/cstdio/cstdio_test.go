//go:build (linux || darwin) && cgo && !netgo

package cstdio_test

import (
	"bytes"
	"context"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/cprint"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm/worker"
)

func TestMain(m *testing.M) {
	worker.Main()
	testenv.ShareSettings()
	testenv.Play(map[string]func([]string){"owner": func(args []string) { _ = printInWorker(args[0]) }})
	lifecycle.VerifyTestMain(m)
}

var printFromC = worker.Define("print", func(_ *lifecycle.Scope, way string) (int, error) {
	cprint.Ways[way]()
	return 0, nil
})

func printInWorker(way string, opts ...worker.Option) error {
	return lifecycle.Run("owner", func(s *lifecycle.Scope) error {
		_, err := printFromC.Call(context.Background(), testenv.Must(worker.Start(s, opts...)), way)
		return err
	})
}

func TestWhatCPrintsArrivesEvenBeforeACrashInTheSameCall(t *testing.T) {
	testenv.Native(t)
	const want = "diverged at step 7"
	for way := range cprint.Ways {
		t.Run(way, func(t *testing.T) {
			lifecycle.AssertNoLeaks(t)
			var output bytes.Buffer
			if err := printInWorker(way, worker.Output(&output)); way == "abort" || way == "fault" {
				assert.ErrorContains(t, err, want)
				assert.ErrorContains(t, err, "crashed with signal")
			} else {
				assert.NoError(t, err)
			}
			assert.Contains(t, output.String(), want)
			assert.Equal(t, want, string(testenv.Must(testenv.Command("owner", way).Output())), "with the default output")
		})
	}
}

func TestWorkersNeedCOnlyWhereNetDoes(t *testing.T) {
	testenv.Native(t)
	for _, build := range [][2]string{{"1", ""}, {"1", "netgo"}, {"0", ""}} {
		list := exec.Command("go", "list", "-tags="+build[1], "-f", "{{gt (len .CgoFiles) 0}}", "net", ".")
		list.Env = append(list.Environ(), "CGO_ENABLED="+build[0])
		usesC := strings.Fields(string(testenv.Must(list.Output())))
		require.Len(t, usesC, 2)
		assert.Equal(t, usesC[0], usesC[1], build)
	}
}
