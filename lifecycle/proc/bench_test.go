//go:build linux || darwin

package proc_test

import (
	"errors"
	"os/exec"
	"testing"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
)

func BenchmarkStartWaitClose(b *testing.B) {
	for name, mode := range map[string]proc.Option{"default": nil, "PlainGroup": proc.PlainGroup()} {
		b.Run(name, func(b *testing.B) {
			testenv.Tracing(b, tracing.Off)
			s, path := lifecycle.NewTestScope(b), testenv.Must(exec.LookPath("true"))
			b.ReportAllocs()
			for b.Loop() {
				p := testenv.Must(proc.Start(s, exec.Command(path), mode))
				testenv.Check(errors.Join(p.Wait(b.Context()), p.Close()))
			}
		})
	}
}
