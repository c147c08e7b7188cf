package procfs

import (
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/sys"
)

// DescriptorsAgain is Descriptors for a caller that has an earlier list. It does not read the
// link of a file, a pipe or a socket that is still there, which is most of the cost. So a file
// that has been renamed keeps its earlier target.
func DescriptorsAgain(earlier []Descriptor) ([]Descriptor, error) {
	numbers, err := ownNumbers()
	if err != nil {
		return nil, err
	}
	list := make([]Descriptor, 0, len(numbers))
	for _, fd := range numbers {
		i, known := slices.BinarySearchFunc(earlier, fd, func(d Descriptor, fd int) int { return d.FD - fd })
		if known && hasOwnInode(earlier[i].Target) && isOpenOn(fd, earlier[i].File) {
			list = append(list, earlier[i])
		} else if d, ok := Identify(fd); ok {
			list = append(list, d)
		}
	}
	return list, nil
}

// hasOwnInode is false for such as an eventfd, which only its target tells from a timerfd.
func hasOwnInode(target string) bool {
	return strings.HasPrefix(target, "/") || strings.HasPrefix(target, "pipe:") || strings.HasPrefix(target, "socket:")
}

func isOpenOn(fd int, file sys.FileID) bool {
	st, err := sys.Fstat(fd)
	return err == nil && st.ID == file
}
