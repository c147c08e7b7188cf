//go:build !linux

package heapdump

import "errors"

// FileName is that of the memfd that a dump is in, on Linux.
const FileName = "tenure-heap-dump"

func written(func(fd uintptr)) ([]byte, error) { return nil, errors.ErrUnsupported }

func release([]byte) {}
