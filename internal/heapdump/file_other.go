//go:build !linux && !darwin && !windows

package heapdump

import "errors"

func written(func(fd uintptr)) ([]byte, error) { return nil, errors.ErrUnsupported }

func release([]byte) {}
