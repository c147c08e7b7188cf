//go:build mpi

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/examples/internal/exampletest"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
)

// rankVariable makes the test binary play a rank.
const rankVariable = "EXAMPLE_TEST_RANK"

func TestMain(m *testing.M) {
	if os.Getenv(rankVariable) != "" {
		os.Exit(runRank(os.Args[1:]))
	}
	exampletest.Main(m)
}

// mpirun runs four ranks on loopback, and returns their output and exit code.
func mpirun(t *testing.T, io string, args ...string) (string, int) {
	exampletest.Need(t, "mpirun", "openmpi-bin")
	rank := append([]string{exampletest.Must(os.Executable())}, args...)
	options := "-n 4 --oversubscribe --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo --mca io " + io
	if os.Geteuid() == 0 {
		options += " --allow-run-as-root"
	}
	var out strings.Builder
	cmd := exec.Command("mpirun", append(strings.Fields(options), rank...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), rankVariable+"=1"), &out, &out
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	err := exampletest.Must(proc.Start(lifecycle.NewTestScope(t), cmd)).Wait(ctx)
	if exit := new(proc.ExitError); errors.As(err, &exit) {
		return out.String(), exit.Code
	}
	require.NoError(t, err)
	return out.String(), 0
}

// Whether this Open MPI leaks is not asserted: package ctrace has a fixture for that.
func TestFileIsRightAndEachRankReports(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	dir := t.TempDir()
	out, code := mpirun(t, "ompio", "-out", dir, "-n", "160")
	require.Contains(t, out, "data.bin is right")
	want := 0
	for rank := range 4 {
		var report lifecycle.Report
		require.NoError(t, json.Unmarshal(exampletest.Must(os.ReadFile(fmt.Sprintf("%s/report-%d.json", dir, rank))), &report))
		assert.Equal(t, 1, report.Version)
		if !report.Clean() {
			want = 3
		}
	}
	assert.Equal(t, want, code)
}

func TestRankThatFailsAbortsTheJob(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	out, code := mpirun(t, "ompio", "-out", t.TempDir(), "-n", "16", "-fail", "2")
	assert.Contains(t, out, "rank 2 aborts the job: failing on purpose")
	assert.Equal(t, 1, code)
}
