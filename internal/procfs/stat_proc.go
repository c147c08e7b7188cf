//go:build !darwin && !windows

package procfs

import (
	"bytes"
	"fmt"
)

// readStat describes a process from its file in /proc.
func readStat(pid int, read func(path string) ([]byte, error)) (Process, error) {
	text, err := read(pathOf(pid, "stat"))
	if err != nil {
		return Process{}, err
	}
	// The name is in parentheses, and may itself hold any character.
	from, to := bytes.IndexByte(text, '('), bytes.LastIndexByte(text, ')')
	fields := bytes.Fields(text[to+1:])
	if from < 0 || to < from || len(fields) < 20 {
		return Process{}, fmt.Errorf("%s is not in the expected form", pathOf(pid, "stat"))
	}
	const kernelThread = 0x00200000 // This is PF_KTHREAD.
	return Process{
		PID: int(number(text[:from], 10)), Parent: int(number(fields[1], 10)), Name: string(text[from+1 : to]),
		Group: int(number(fields[2], 10)), Session: int(number(fields[3], 10)),
		State: fields[0][0], Threads: int(number(fields[17], 10)), Started: number(fields[19], 10),
		Kernel: number(fields[6], 10)&kernelThread != 0,
	}, nil
}
