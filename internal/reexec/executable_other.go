//go:build !linux && !darwin

package reexec

import "errors"

// There are neither supervisors nor workers here.
func executable() (string, error) { return "", errors.ErrUnsupported }
