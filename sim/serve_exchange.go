package sim

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"unsafe"

	"github.com/tenure/tenure/internal/layout"
	"github.com/tenure/tenure/internal/npy"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/sim/internal/bridge"
	"github.com/tenure/tenure/sim/internal/pyvalue"
)

// columns are the arrays of the exchange with Python, each with a row for every environment.
// The observations are not among them: Python maps the batch's own.
type columns[A, O any] struct {
	header *bridge.Header

	// Python writes these before a request.
	actions  []A
	chosen   []uint8
	newSeeds []uint64

	// These are results. Python clears ready when it has taken them.
	rewards               []float64
	terminated, truncated []bool
	failed, ready         []bool
	seeds                 []uint64
	infos, finalInfos     []byte
	finals                []O // is empty, as finalInfos is, except under SameStep
}

// A carver cuts memory into columns. With no memory it only measures them.
type carver struct {
	memory  []byte
	used    int64
	offsets map[string]int
}

// carve gives each column its own cache lines, which also aligns it for any type.
func carve[T any](c *carver, name string, n int) []T {
	from := c.used
	c.offsets[name] = int(from)
	c.used += (int64(n)*int64(unsafe.Sizeof(*new(T))) + 63) &^ 63
	if c.memory == nil {
		return nil
	}
	return layout.Cast[T](c.memory[from:], n)
}

func (cols *columns[A, O]) layOut(c *carver, b *Batch[A, O]) {
	n, size := b.Len(), b.mem.sizes
	if header := carve[bridge.Header](c, "header", 1); header != nil {
		cols.header = &header[0]
	}
	cols.actions = carve[A](c, "actions", n*size.Action)
	cols.chosen = carve[uint8](c, "chosen", n)
	cols.newSeeds = carve[uint64](c, "new_seeds", n)
	cols.rewards = carve[float64](c, "rewards", n)
	cols.terminated = carve[bool](c, "terminated", n)
	cols.truncated = carve[bool](c, "truncated", n)
	cols.failed = carve[bool](c, "failed", n)
	cols.ready = carve[bool](c, "ready", n)
	cols.seeds = carve[uint64](c, "seeds", n)
	cols.infos = carve[byte](c, "infos", n*size.Info)
	if b.mode == SameStep {
		cols.finalInfos = carve[byte](c, "final_infos", n*size.Info)
		cols.finals = carve[O](c, "finals", n*size.Observation)
	}
}

// publish copies the latest results of some environments.
func (cols *columns[A, O]) publish(b *Batch[A, O], envs []int, ready bool) {
	size := b.mem.sizes
	for _, i := range envs {
		e := &b.envs[i]
		cols.rewards[i], cols.terminated[i], cols.truncated[i] = e.outcome.Reward, e.outcome.Terminated, e.outcome.Truncated
		cols.failed[i], cols.ready[i], cols.seeds[i] = e.state == failed, ready, e.seed
		if size.Info > 0 {
			copy(row(cols.infos, i, size.Info), b.info(i))
		}
		if b.mode == SameStep && e.outcome.Done() {
			copy(row(cols.finals, i, size.Observation), b.FinalObservation(i))
			copy(row(cols.finalInfos, i, size.Info), b.finalInfo(i))
		}
	}
}

// share makes the exchange in s, and hands it to Python with a description of b.
func share[A, O any](s *lifecycle.Scope, b *Batch[A, O], link *bridge.Link) (*servedBatch[A, O], error) {
	sb := &servedBatch[A, O]{batch: b, list: make([]int, 0, b.Len())}
	c := &carver{offsets: map[string]int{}}
	sb.layOut(c, b)
	if c.used > int64(sys.MaxSize) {
		return nil, fmt.Errorf("%d environments need more memory than can be addressed; ask for fewer", b.Len())
	}
	memory, err := shm.NewArray[byte](s, shm.Shape{int(c.used)}, shm.Name("exchange"))
	if err != nil {
		return nil, err
	}
	c.memory, c.used = memory.Data(), 0
	sb.layOut(c, b)

	action, observation, info := b.Spaces()
	started := bridge.Started{Action: layoutOf(action), Observation: layoutOf(observation), Columns: c.offsets}
	if info.Kind != reflect.Invalid {
		started.Info = layoutOf(info)
	}
	b.kind.mu.Lock()
	started.Methods = slices.Sorted(maps.Keys(b.kind.methods))
	b.kind.mu.Unlock()

	return sb, s.Run("handover", func(s *lifecycle.Scope) error {
		exchange, err := memory.File(s)
		if err != nil {
			return err
		}
		observations, err := b.observationArray.File(s)
		if err != nil {
			return err
		}
		return link.Begin(started, sb.header, exchange, observations)
	})
}

func layoutOf(s Space) *bridge.Layout {
	l := &bridge.Layout{Name: s.Name, Type: npy.DescrOf(s.Kind, s.Size), Offset: s.Offset, Size: s.Size, Shape: s.Shape, Choices: s.Choices}
	for _, x := range s.Low {
		l.Low = append(l.Low, pyvalue.Float(x))
	}
	for _, x := range s.High {
		l.High = append(l.High, pyvalue.Float(x))
	}
	for _, field := range s.Fields {
		l.Fields = append(l.Fields, layoutOf(field))
	}
	return l
}
