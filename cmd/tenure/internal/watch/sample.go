//go:build linux && !tenure_posix

package watch

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/procfs"
)

// A sample is what a process holds at one moment.
type sample struct {
	totals [resourceCount]int64
	groups [resourceCount]tally
}

// errExiting says that the thread that was read began to exit meanwhile.
var errExiting = errors.New("exiting")

func takeSample(pid int) (s sample, err error) {
	// A process outlives its first thread, but /proc then shows its memory and
	// descriptors only under the ids of the others.
	var names []item
	reader := 0
	err = procfs.EachThread(pid, func(tid int, name string) {
		names = append(names, namedItem("", name))
		if reader == 0 && hasMemory(tid) {
			reader = tid
		}
	})
	if err != nil {
		return s, err
	} else if reader == 0 {
		return s, errExiting
	}
	open, openErr := listDescriptors(reader)
	mapped, mappedErr := listMappings(reader)
	children := listDescendants(pid)

	// A thread gives up its memory before its descriptors, so if it still has
	// that, the lists above were not cut short by its exit.
	status, err := procfs.StatusOf(reader)
	if isGone(err) || err == nil && status.AddressSpace == 0 {
		return s, errExiting
	}
	for r, items := range [...][]item{descriptors: open, mappings: mapped, threads: names, descendants: children} {
		s.totals[r], s.groups[r] = int64(len(items)), tallyItems(items)
	}
	anonymous := status.Anonymous + status.Swapped
	s.groups[memory] = tally{{Kind: "anonymous"}: {amount: anonymous}, {Kind: "shared"}: {amount: status.Shared}}
	s.totals[memory], s.totals[resident], s.totals[addressSpace] = anonymous+status.Shared, status.Resident, status.AddressSpace
	return s, cmp.Or(openErr, mappedErr, err)
}

func hasMemory(tid int) bool {
	status, _ := procfs.StatusOf(tid) // One that has gone has none.
	return status.AddressSpace > 0
}

func listDescriptors(pid int) (items []item, err error) {
	tcp := map[int]string{} // This has the targets of TCP sockets, by their place in items.
	err = procfs.EachTarget(pid, func(fd int, target string) {
		if !strings.HasPrefix(target, "socket:") {
			items = append(items, targetItem(target))
			return
		}
		protocol := procfs.SocketProtocol(pid, fd)
		if strings.Contains(protocol, "TCP") { // A Go server's sockets are MPTCP, even to plain peers.
			tcp[len(items)], protocol = target, "TCP"
		}
		items = append(items, item{kind: "socket", name: protocol})
	})
	if err != nil || len(tcp) == 0 {
		return items, err
	}
	states, err := procfs.TCPStates(pid)
	for i, target := range tcp {
		items[i].name += " " + cmp.Or(states[target], "CLOSE")
	}
	return items, err
}

func listMappings(pid int) ([]item, error) {
	list, err := procfs.AllMappings(pid)
	items := make([]item, 0, len(list))
	for _, m := range slices.Backward(list) { // The kernel hands out addresses from the top down.
		items = append(items, targetItem(m.Path))
	}
	return items, err
}

func listDescendants(pid int) (items []item) {
	childrenOf := procfs.NewChildLister()
	for parents := []int{pid}; len(parents) > 0; parents = parents[1:] {
		children, _ := childrenOf(parents[0]) // It may have ended.
		for _, child := range children {
			if child.Dead() {
				items = append(items, namedItem("zombie", child.Name))
			} else {
				items, parents = append(items, namedItem("running", child.Name)), append(parents, child.PID)
			}
		}
	}
	return items
}
