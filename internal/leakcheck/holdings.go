package leakcheck

import (
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/sys"
)

// holdings says which files this process has open or mapped.
type holdings struct {
	mappings []procfs.Mapping
	holders  map[sys.FileID]int  // counts descriptors and mappings
	owned    map[sys.FileID]bool // says that a scope owns one of those
	growth   bool
}

// holdings leaves errors for the detectors of descriptors and mappings to tell of.
func (l *look) holdings() *holdings {
	h := &holdings{holders: map[sys.FileID]int{}, owned: map[sys.FileID]bool{}, growth: l.growth}
	open, _ := procfs.Descriptors()
	for _, d := range open {
		h.add(d.File, l.owned().fds[d.FD])
	}
	h.mappings, _ = procfs.Mappings(procfs.Self)
	for _, m := range h.mappings {
		h.add(m.File, len(span{m.Start, m.End}.without(l.owned().memory)) == 0)
	}
	return h
}

func (h *holdings) add(file sys.FileID, owned bool) {
	h.holders[file]++
	h.owned[file] = h.owned[file] || owned
}

// asParts returns the parts of an item that consists of those files. A growth check
// folds only a few holders into it, since many may be piling up while the item stays one.
func (h *holdings) asParts(files ...sys.FileID) (parts []any) {
	const few = 4
	holders := 0
	for _, file := range files {
		if h.holders[file] > 0 {
			parts, holders = append(parts, file), holders+h.holders[file]
		}
	}
	if h.growth && holders > few {
		return nil
	}
	return parts
}
