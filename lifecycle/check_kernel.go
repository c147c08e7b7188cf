package lifecycle

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/kernel"
)

// lookAtKernel is the kernel layer.
func (c *Check) lookAtKernel(f *findings, live []*origin) {
	now := kernel.Look()
	for kind, what := range []string{"descriptors", "mappings", "child processes"} {
		err := now.Errs[kind]
		if err == nil {
			err = c.base.Errs[kind]
		}
		if errors.Is(err, errors.ErrUnsupported) {
			f.notes = append(f.notes, "the kernel layer was skipped: it needs Linux")
			return
		} else if err != nil {
			f.notes = append(f.notes, fmt.Sprintf("unowned %s were not checked: %v", what, err))
		}
	}
	made := chook.Current.Mappings()
	for _, m := range made {
		if m.Private && m.Serial > c.cSince {
			now.Anonymous = append(now.Anonymous, kernel.Range{Start: m.Start, End: m.End})
		}
	}
	if len(now.Gained(c.base, kernel.Owned{})) == 0 {
		return
	}
	slices.SortFunc(made, func(a, b chook.Mapping) int { return cmp.Compare(a.Start, b.Start) })
	for _, o := range now.Gained(c.base, ownedBy(live)) {
		checks.Lock()
		settled := c.settled[o.Key]
		checks.Unlock()
		f.objects = append(f.objects, o.Key)
		if stack := cStackOf(o, made); !settled && !c.config.ignoresFile(o.Path) && !c.config.ignoresStack(stack) {
			f.addObject(o, stack)
		}
	}
}

// cStackOf returns the C stack that made o, if ctrace saw that. made is in order.
func cStackOf(o kernel.Object, made []chook.Mapping) []Frame {
	if o.Kind == kernel.Descriptor {
		return cFrames(chook.Current.Descriptor(o.FD))
	}
	i, _ := slices.BinarySearchFunc(made, o.Range.Start+1, func(m chook.Mapping, at uintptr) int { return cmp.Compare(m.End, at) })
	if o.Kind == kernel.Mapping && i < len(made) && made[i].Start < o.Range.End {
		return cFrames(made[i].Stack)
	}
	return nil
}

func cFrames(stack []chook.Frame) (frames []Frame) {
	for _, f := range stack {
		frames = append(frames, Frame{Function: f.Function, Library: f.Library, Offset: f.Offset})
	}
	return frames
}
