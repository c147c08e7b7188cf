package main

import (
	"bytes"
	"errors"
	"strconv"
	"syscall"
)

var buf [64 << 10]byte

func readInto(path string, read func(int, []byte) (int, error)) ([]byte, error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	n, err := read(fd, buf[:])
	return buf[:max(n, 0)], errors.Join(err, syscall.Close(fd))
}

func countDescriptors() (count int, err error) {
	entries, err := readInto("/proc/self/fd", syscall.ReadDirent)
	const lengthAt, notOurs = 16, 3 // ".", ".." and the one being read
	for ; len(entries) > lengthAt; count++ {
		entries = entries[entries[lengthAt]:]
	}
	return count - notOurs, err
}

func sharedMiB() float64 {
	rollup, _ := readInto("/proc/self/smaps_rollup", syscall.Read)
	_, rest, _ := bytes.Cut(rollup, []byte("Pss_Shmem:"))
	digits, _, _ := bytes.Cut(bytes.TrimSpace(rest), []byte(" "))
	kiB, _ := strconv.Atoi(string(digits))
	return float64(kiB) / 1024
}
