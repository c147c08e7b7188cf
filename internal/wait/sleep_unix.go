//go:build unix

package wait

import "golang.org/x/sys/unix"

// sleepMillisecond is on the real clock even in a bubble. A signal may cut it short.
func sleepMillisecond() { _, _ = unix.Poll(nil, 1) }
