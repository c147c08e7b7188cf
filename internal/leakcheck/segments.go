package leakcheck

import (
	"fmt"
	"strings"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/leakcheck/syshook"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/units"
)

// Segment is a System V segment that was never removed.
const Segment Kind = "sysv-segment"

var segments = detector{
	what: "System V segments", unavailable: !OnLinux, finalizable: true, signed: true,
	kinds: map[Kind]wording{
		Segment: {
			"System V segment", "never removed",
			"call shmctl with IPC_RMID, which is safe once everyone has attached; it outlives the process, so clear this one with ipcrm -m", failing,
		},
	},
	begin: func(*Check) (probe, error) {
		list, err := procfs.OwnSegments()
		before := map[int]bool{}
		for _, s := range list {
			before[s.ID] = true
		}
		return probe{gained: func(l *look) ([]item, error) { return gainedSegments(l, before) }}, err
	},
}

type segmentID int

func gainedSegments(l *look, before map[int]bool) (items []item, _ error) {
	now, err := procfs.OwnSegments()
	var held *holdings
	var attached map[int]sys.FileID
	for _, s := range now {
		if before[s.ID] || s.Removed { // What is left of a removed segment is a mapping.
			continue
		}
		if held == nil {
			held = l.holdings()
			attached = attachedSegments(held.mappings)
		}
		it := item{
			kind: Segment, id: segmentID(s.ID), count: 1, usage: units.Usage{Bytes: s.Size},
			name: fmt.Sprintf("id %d, key %#x", s.ID, s.Key), stack: chook.Current.Segment(s.ID),
		}.signedBy(syshook.Segment(s.ID))
		file, isAttached := attached[s.ID]
		if isAttached {
			it.parts = held.asParts(file)
		}
		if !isAttached || !held.owned[file] {
			items = append(items, it)
		}
	}
	return items, err
}

// attachedSegments returns the file of each segment that is mapped. Its inode number is the segment's id.
func attachedSegments(mappings []procfs.Mapping) map[int]sys.FileID {
	files := map[int]sys.FileID{}
	for _, m := range mappings {
		if strings.HasPrefix(m.Path, "/SYSV") {
			files[int(m.File.Ino)] = m.File
		}
	}
	return files
}
