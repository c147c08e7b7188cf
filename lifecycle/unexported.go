package lifecycle

import (
	"context"

	"github.com/tenure/tenure/internal/unexported"
)

func init() {
	unexported.GiveUpOn = func(ctx context.Context) any { return OwnOption{giveUp: ctx} }
	unexported.OnDeadline = func(h any, fn func()) { h.(Handle).setOnDeadline(fn) }
}

func (h Handle) setOnDeadline(fn func()) {
	s := h.entry().lock()
	defer s.mu.Unlock()
	if h.live() {
		h.entry().extras().onDeadline = fn
	}
}
