package leakcheck

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

func (d *detector) isAvailable() bool { return OnLinux || !d.linuxOnly }

// Supported returns an error if the options name, in Also, a kind that this system cannot look for.
func (c *Config) Supported() error {
	for _, kind := range c.Also {
		if isLinuxOnly(kind) && c.standing(kind) != onRequest {
			return fmt.Errorf("%w: leaks of kind %q can be found only on Linux; pass it to Also only there", errors.ErrUnsupported, kind)
		}
	}
	return nil
}

// isLinuxOnly reports whether a kind is one that this system cannot look for, though Linux can.
func isLinuxOnly(kind Kind) bool {
	return slices.ContainsFunc(detectors, func(d *detector) bool { return !d.isAvailable() && d.kinds[kind] != wording{} })
}

// unavailable returns a note of the kinds that this check would look for on Linux.
func (c *Check) unavailable() []string {
	var kinds []string
	for _, d := range detectors {
		if d.isAvailable() || !c.asksFor(d) {
			continue
		}
		for kind := range d.kinds {
			if c.config.standing(kind) == failing {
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
