//go:build !linux && !darwin && !windows

package procfs

// There is no table of processes here.

func groupOf(int) int { return -1 }
func childless() bool { return false }
