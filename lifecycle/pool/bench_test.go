package pool_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/pool"
)

// leaseAndReturn returns a function that does so once, with a value that is idle.
func leaseAndReturn(s *lifecycle.Scope, c pool.Config[int]) func() {
	c.Max, c.New = 1, func(context.Context, *lifecycle.Scope) (int, error) { return 1, nil }
	p := testenv.Must(pool.New(s, c))
	round := func() {
		lease := testenv.Must(p.Get(context.Background(), s))
		testenv.Check(lease.Use(func(int) error { return nil }))
		testenv.Check(lease.Close())
	}
	round()
	return round
}

func BenchmarkLeaseAndReturn(b *testing.B) {
	pass := func(int) error { return nil }
	for _, c := range []pool.Config[int]{
		{Name: "plain"}, {Name: "MaxIdleTime", MaxIdleTime: time.Hour}, {Name: "Reset", Reset: pass}, {Name: "Check", Check: pass},
	} {
		b.Run(c.Name, func(b *testing.B) {
			testenv.Tracing(b, tracing.Off)
			s := lifecycle.NewScope("bench")
			defer s.Close()
			round := leaseAndReturn(s, c)
			b.ReportAllocs()
			for b.Loop() {
				round()
			}
		})
	}
}

// printAllocations runs in a process of its own, since a leak check records every lease.
func printAllocations([]string) {
	tracing.Set(tracing.Off)
	s := lifecycle.NewScope("run")
	defer s.Close()
	fmt.Print(testing.AllocsPerRun(100, leaseAndReturn(s, pool.Config[int]{MaxIdleTime: time.Hour, Interrupt: func(int) {}})))
}

func TestLeaseAndReturnAllocateNothing(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	testenv.Native(t)
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		t.Skip("here it takes a traceback to tell goroutines apart, and that allocates")
	}
	assert.Equal(t, "0", string(testenv.Must(testenv.Command("allocations").Output())))
}
