//go:build !linux && !darwin

package procfs

func groupOf(int) int { return -1 }
func childless() bool { return false }
