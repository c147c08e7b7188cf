//go:build darwin || (linux && tenure_posix) || windows

package procfs

// countOwn counts only what Identify accepts.
func countOwn() (int, error) {
	list, err := Descriptors()
	return len(list), err
}

// internetSocket describes one that has no inode, and so is known by its ports.
func internetSocket(fd int, ends socketEnds) Descriptor {
	d := Descriptor{FD: fd, Target: "socket"}
	for i, end := range ends {
		_, d.Ports[i] = address(end)
	}
	return d
}
