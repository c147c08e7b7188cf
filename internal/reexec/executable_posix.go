//go:build darwin || (linux && tenure_posix)

package reexec

import (
	"fmt"
	"io/fs"
	"os"
)

// Only a path leads to this program's file, and a build may put another there. A copy of that
// would not agree with this program on the layout of what they share.
var ownPath, atStart, errLost = locate()

func locate() (string, fs.FileInfo, error) {
	path, err := os.Executable()
	if err != nil {
		return "", nil, err
	}
	info, err := os.Stat(path)
	return path, info, err
}

func executable() (string, error) {
	if errLost != nil {
		return "", fmt.Errorf("this program cannot find itself: %w", errLost)
	}
	now, err := os.Stat(ownPath)
	if err != nil || !os.SameFile(now, atStart) || now.Size() != atStart.Size() {
		return "", fmt.Errorf("%s has been replaced or removed since this program started; start it anew, and run a copy while you rebuild", ownPath)
	}
	return ownPath, nil
}
