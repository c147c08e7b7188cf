package leakcheck

import (
	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/sys"
)

// openDescriptors counts them all at each look. A server has thousands, so it asks about
// each only once.
type openDescriptors struct {
	list  []procfs.Descriptor
	known map[procfs.Descriptor]*openDescriptor // is nil before the first look
}

type openDescriptor struct {
	item
	isNew bool // says that it was opened during the watch
	pid   int  // is that of the process which it stands for, if any
}

func (o *openDescriptors) all(l *look) (items []item, err error) {
	o.list, err = procfs.DescriptorsAgain(o.list)
	known, ends := make(map[procfs.Descriptor]*openDescriptor, len(o.list)), make(map[sys.FileID]int, len(o.list))
	for _, d := range o.list {
		ends[d.File]++
	}
	items = make([]item, 0, len(o.list))
	for _, d := range o.list {
		open := o.known[d]
		if open == nil {
			pid, _ := d.Process()
			open = &openDescriptor{describeOpen(d, pid, ends[d.File]), o.known != nil, pid}
		} else if open.isNew && open.name == "" {
			// Only those that have come and stayed are worth showing as examples.
			open.name = d.Describe()
		}
		known[d] = open
		if !l.owned().fds[d.FD] && (open.pid == 0 || !l.owned().pids[open.pid]) {
			items = append(items, open.item)
		}
	}
	o.known = known
	return items, err
}

// describeOpen gives no kind to a descriptor that is not the program's to close.
func describeOpen(d procfs.Descriptor, pid, ends int) item {
	if pid > 0 && hasZombies || runtimeHolds(d, ends) { // A process speaks for its pidfd.
		return item{}
	}
	it := describeDescriptor(d, "")
	it.stack = chook.Current.Descriptor(d.FD)
	return it
}
