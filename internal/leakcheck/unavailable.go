package leakcheck

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Supported returns an error if the options name, in Also, a kind that this system cannot look for.
func (c *Config) Supported() error {
	for _, kind := range c.Also {
		lacksKind := func(d *detector) bool { return d.unavailable && d.kinds[kind] != wording{} }
		if slices.ContainsFunc(detectors, lacksKind) && c.severity(kind) != onRequest {
			return fmt.Errorf("%w: this system cannot look for leaks of kind %q; pass it to Also only on Linux", errors.ErrUnsupported, kind)
		}
	}
	return nil
}

// unchecked returns a note of the kinds that this check would look for on Linux.
func (c *Check) unchecked() []string {
	var kinds []string
	for _, d := range detectors {
		if !d.unavailable || !c.asksFor(d) {
			continue
		}
		for kind := range d.kinds {
			if c.config.severity(kind) == failing {
				kinds = append(kinds, string(kind))
			}
		}
	}
	if len(kinds) == 0 {
		return nil
	}
	slices.Sort(kinds)
	return []string{"these kinds were not checked, because they need Linux: " + strings.Join(slices.Compact(kinds), ", ")}
}
