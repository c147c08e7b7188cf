package lifecycle

import (
	"context"
	"errors"

	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/internal/wait"
)

func init() {
	unexported.GiveUpOn = func(ctx context.Context) any { return OwnOption{giveUp: ctx} }
	unexported.OnDeadline = func(h any, fn func()) { h.(Handle).ifLive(func(e *entry) { e.extras().onDeadline = fn }) }
	unexported.ClosedError = func(entry any) error { return handleOf(entry).closedError() }
	unexported.Closer = func(entry any) (string, uint32) {
		h := handleOf(entry)
		var by closedBy
		errors.As(h.closedError(), &by)
		return h.path(), uint32(by)
	}
	unexported.ClosedHere = func() error { return closedError(wait.Caller()) }
	unexported.BeginUse = func(h any) func() {
		p := uses.add(h.(Handle), nil)
		return func() { p.shard.remove(p) }
	}
}

func handleOf(entry any) Handle { return entry.(interface{ Handle() Handle }).Handle() }
