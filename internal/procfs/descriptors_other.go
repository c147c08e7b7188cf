//go:build !linux && !darwin && !windows

package procfs

import "errors"

func ownNumbers() ([]int, error) { return nil, errors.ErrUnsupported }
func countOwn() (int, error)     { return 0, errors.ErrUnsupported }

// Identify knows of no descriptors here.
func Identify(int) (Descriptor, bool) { return Descriptor{}, false }

func (d Descriptor) Describe() string     { return d.Target }
func (d Descriptor) Process() (int, bool) { return 0, false }
