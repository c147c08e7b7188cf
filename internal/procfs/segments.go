package procfs

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"strconv"
)

// A Segment is one of System V shared memory.
type Segment struct {
	ID       int
	Key      uint32
	Size     int64
	Attached int
	Removed  bool // says that it will go with its last attachment
}

// OwnSegments lists the segments that this process, or an earlier one with its number, has made.
func OwnSegments() ([]Segment, error) {
	text, err := readFile("/proc/sysvipc/shm")
	if errors.Is(err, fs.ErrNotExist) && !hasSegments() {
		return nil, nil
	}
	return parseSegments(text, os.Getpid()), err
}

func parseSegments(text []byte, creator int) (list []Segment) {
	const destroyed = 0o1000 // This is SHM_DEST.
	for line := range bytes.Lines(text) {
		var fields [7][]byte // They are key, shmid, perms, size, cpid, lpid and nattch.
		for i := range fields {
			fields[i], line = cutField(line)
		}
		if number(fields[4], 10) != uint64(creator) {
			continue
		}
		key, _ := strconv.ParseInt(string(fields[0]), 10, 64) // The kernel prints it with a sign.
		list = append(list, Segment{
			ID: int(number(fields[1], 10)), Key: uint32(key), Size: int64(number(fields[3], 10)),
			Attached: int(number(fields[6], 10)), Removed: number(fields[2], 8)&destroyed != 0,
		})
	}
	return list
}

// hasSegments is false on a kernel without CONFIG_SYSVIPC.
func hasSegments() bool {
	_, err := readFile("/proc/sys/kernel/shmmax")
	return !errors.Is(err, fs.ErrNotExist)
}
