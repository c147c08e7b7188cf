package sim

import (
	"context"
	"encoding/json"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/sim/internal/bridge"
)

// A Request carries out one of Python's, after writing the column "chosen", the count and the mailbox.
type Request func(op bridge.Op, chosen []uint8, count uint32, mailbox []byte) (any, error)

// Share hands b to the Python at the other end of link, and returns a way to play its part.
func Share[A, O any](s *lifecycle.Scope, b *Batch[A, O], link *bridge.Link) (Request, error) {
	sb, err := share(s, b, link)
	return func(op bridge.Op, chosen []uint8, count uint32, mailbox []byte) (any, error) {
		copy(sb.chosen, chosen)
		sb.header.Count = count
		return sb.do(context.Background(), op, func() (call bridge.Call, err error) {
			err = json.Unmarshal(mailbox, &call)
			return call, err
		})
	}, err
}

// Interrupted reports whether a Close has asked the round under way in b to end.
func Interrupted[A, O any](b *Batch[A, O]) bool { return b.interrupted.Load() }

// Finished reports whether the worker of environment i has finished a step that it was sent.
func Finished[A, O any](b *Batch[A, O], i int) bool { return b.envs[i].placement.hasNews() }

// SawClose reports whether a wait for a worker of b has seen that b is closing.
func SawClose[A, O any](b *Batch[A, O]) bool { return b.closingSince.Load() != 0 }
