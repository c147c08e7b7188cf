//go:build !linux

package leakcheck

import "github.com/tenure/tenure/internal/procfs"

func heldOnLinux(procfs.Descriptor, int) bool { return false }
