//go:build !linux

package sys

// AllowedCPUs needs Linux.
func AllowedCPUs() ([]int, error) { return nil, ErrUnsupported }
