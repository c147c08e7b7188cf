package main

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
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
	{
		work: "`malloc`, with a million blocks tracked from ten sites", peerName: "the same under `heaptrack`",
		faster: 1, ours: probe("traced", "blocks"), peer: probe("plain", "blocks", "sh", "-c", underHeaptrack, "sh"),
	},
	{
		work: "`malloc`, with a million blocks tracked from ten sites", peerName: "the same with `go build -asan`",
		faster: 1.0 / 3, ours: probe("traced", "blocks"), peer: probe("asan", "blocks", "env", "ASAN_OPTIONS=detect_leaks=0"),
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

// underHeaptrack is a script that leaves its record beside the probe, and passes on only the probe's figures.
const underHeaptrack = `out=$(heaptrack -o "$1" "$@") && echo "$out" | grep '^[0-9]'`

// builds make the files of those names in scratch. Each runs once, and one that fails spoils no other.
var builds = map[string]func() error{
	"plain":     building("plain", "go", "build", "-tags", mujocoTag, "./cprobe"),
	"traced":    building("traced", "go", "build", "-tags", "ctrace,"+mujocoTag, "./cprobe"),
	"asan":      building("asan", "go", "build", "-asan", "./cprobe"),
	"blocks.so": building("blocks.so", "cc", "-O2", "-shared", "-fPIC", "peers/blocks.c"),
}

func building(name, compiler string, args ...string) func() error {
	return sync.OnceValue(func() error {
		flagsEnd := len(args) - 1
		return runPeer(exec.Command(compiler, slices.Insert(args, flagsEnd, "-o", filepath.Join(scratch, name))...))
	})
}

// probe runs a build of cprobe, under the wrapper if there is one.
func probe(build, mode string, wrapper ...string) side {
	return func() (r result, err error) {
		if err := cmp.Or(builds[build](), builds["blocks.so"]()); err != nil {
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
