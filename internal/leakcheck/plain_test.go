package leakcheck

import (
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/units"
)

// These test the parts of the checker on plain values.

func TestOnlyTheNewPartsOfAMappingAreGained(t *testing.T) {
	file, other := sys.FileID{Ino: 1}, sys.FileID{Ino: 2}
	before := []procfs.Mapping{{Start: 10, End: 20, File: file}, {Start: 30, End: 40, File: other}}
	now := []procfs.Mapping{{Start: 5, End: 45, File: file}}
	assert.Equal(t, []procfs.Mapping{{Start: 5, End: 10, File: file}, {Start: 20, End: 45, File: file}}, newMappings(before, now))
	assert.Equal(t, []span{{0, 2}, {9, 12}}, span{0, 12}.without(merged([]span{{4, 5}, {2, 9}, {20, 30}})))
}

func TestANewDetectorNeedsNothingFromTheDriver(t *testing.T) {
	const widget Kind = "widget"
	widgets := []string{"older"}
	defer func(all []*detector) { detectors = all }(detectors)
	detectors = []*detector{{
		kinds: map[Kind]wording{widget: {"widget", "left on", "switch it off", failing}},
		begin: func(*Check) (probe, error) {
			before := len(widgets)
			return probe{gained: func(*look) (items []item, _ error) {
				for _, name := range widgets[before:] {
					items = append(items, item{kind: widget, count: 1, name: name, file: name, usage: units.Usage{Bytes: 512}})
				}
				return items, nil
			}}, nil
		},
	}}
	check := Start(Config{Files: []string{"ignored"}})
	widgets = append(widgets, "a", "ignored", "b")
	assert.Equal(t, "found 2 leaks from 1 place\n\n2 widgets left on, holding 1 KiB\n    a\n    b\n    fix: switch it off", Report{Leaks: check.Finish().Leaks}.String())

	report, err := MeasureGrowth(Defaults(), nil, func() { widgets = append(widgets, "c") })
	assert.NoError(t, err)
	assert.Contains(t, report.String(), "each step adds 1 widget left on (512 B)")
}

// It fails if the compiler's names for the checker's functions stop matching its frames.
func TestCheckersOwnMemoryIsToldFromTheSteps(t *testing.T) {
	here := func() []origin.Frame {
		pcs := make([]uintptr, 32)
		return usersFrames(origin.Expand(pcs[:runtime.Callers(1, pcs)]))
	}
	takeSteps(1, func() {
		assert.NotEmpty(t, here())
		assert.False(t, slices.ContainsFunc(here(), isCheckers))
	})
	new(Check).lookWith(func() { assert.Nil(t, here()) })
}

// lookWith calls fn from inside the driver.
func (c *Check) lookWith(fn func()) {
	c.probes = []activeProbe{{detector: new(detector), probe: probe{gained: func(*look) ([]item, error) { fn(); return nil, nil }}}}
	c.look(sparesCollector, nil)
}
