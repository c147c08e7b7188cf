package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/tenure/tenure/lifecycle"
)

const cartPole = "../../../examples/mujoco/mj/cartpole.xml"

var checkComparisons = []comparison{
	{
		work: "`AssertNoLeaks` on a clean test", peerName: "`goleak.VerifyNone`",
		faster: 1.0 / 6, ours: timed(assertNoLeaks), peer: timed(verifyNone),
	},
	{
		work: "a MuJoCo rollout step under `ctrace`", peerName: "the same without",
		faster: 1 / 1.2, ours: probe("traced", "rollout"), peer: probe("plain", "rollout"),
	},
	{
		work: "a MuJoCo rollout step under `ctrace`", peerName: "the same under valgrind",
		ours: probe("traced", "rollout"), peer: probe("plain", "rollout", "valgrind", "-q", "--undef-value-errors=no"),
	},
	{
		work: "`malloc` and `free`, `ctrace` idle", peerName: "without it",
		faster: 1 / 1.2, ours: probe("traced", "malloc"), peer: probe("plain", "malloc"),
	},
	{
		work: "`malloc`, with a million blocks tracked from ten sites", peerName: "untracked",
		ours: probe("traced", "blocks"), peer: probe("plain", "blocks"),
	},
}

// cleanTest is a test that has ended when its cleanup has run.
type cleanTest struct{ cleanup func() }

func (*cleanTest) Helper()                           {}
func (*cleanTest) Name() string                      { return "clean" }
func (t *cleanTest) Cleanup(fn func())               { t.cleanup = fn }
func (*cleanTest) Logf(string, ...any)               {}
func (*cleanTest) Error(args ...any)                 { panic(fmt.Sprint(args...)) }
func (*cleanTest) Errorf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func assertNoLeaks(b *testing.B) {
	for t := new(cleanTest); b.Loop(); t.cleanup() {
		lifecycle.AssertNoLeaks(t)
	}
}

func verifyNone(b *testing.B) {
	known := goleak.IgnoreCurrent() // the goroutines that run this benchmark
	for t := new(cleanTest); b.Loop(); {
		goleak.VerifyNone(t, known)
	}
}

// scratch is a directory that main removes.
var scratch string

var buildProbes = sync.OnceValue(func() error {
	for _, args := range [][]string{
		{"go", "build", "-tags", mujocoTag, "-o", filepath.Join(scratch, "plain"), "./cprobe"},
		{"go", "build", "-tags", "ctrace," + mujocoTag, "-o", filepath.Join(scratch, "traced"), "./cprobe"},
		{"cc", "-O2", "-shared", "-fPIC", "-o", filepath.Join(scratch, "blocks.so"), "peers/blocks.c"},
	} {
		if err := runPeer(exec.Command(args[0], args[1:]...)); err != nil {
			return err
		}
	}
	return nil
})

// probe runs a build of cprobe, under the wrapper if there is one.
func probe(build, mode string, wrapper ...string) side {
	return func() (r result, err error) {
		if err := buildProbes(); err != nil {
			return r, err
		}
		input := filepath.Join(scratch, "blocks.so")
		if mode == "rollout" {
			input = cartPole
		}
		var tracked int
		args := append(wrapper, filepath.Join(scratch, build), mode, input)
		if err = runPeer(exec.Command(args[0], args[1:]...), &r.ns, &tracked); mode == "blocks" && tracked > 0 {
			r.remark = fmt.Sprintf(", %d bytes a block", tracked)
		}
		return r, err
	}
}
