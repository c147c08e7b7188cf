package leakcheck

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/units"
)

// Mapping is a mapping that no scope owns.
const Mapping Kind = "mapping"

var mappings = detector{
	what: "unowned mappings",
	kinds: map[Kind]wording{
		Mapping: {"mapping", "that no scope owns", "unmap it, or close whatever made it; if a library keeps it for life, pass IgnoreFile or IgnoreFunction", failing},
	},
	begin: func(*Check) (probe, error) {
		before, err := procfs.Mappings(procfs.Self)
		return probe{gained: func(l *look) ([]item, error) { return gainedMappings(l, before) }}, err
	},
}

type mappingID struct {
	span
	file sys.FileID
}

func gainedMappings(l *look, before []procfs.Mapping) (items []item, _ error) {
	now, err := procfs.Mappings(procfs.Self)
	if err != nil {
		return nil, err
	}
	made := chook.Current.Mappings()
	slices.SortFunc(made, func(a, b chook.Mapping) int { return cmp.Compare(a.Start, b.Start) })
	fresh := newMappings(before, now)
	for _, m := range made { // /proc cannot tell these from their neighbours.
		if m.Private && m.Serial > l.cSince {
			fresh = append(fresh, procfs.Mapping{Start: m.Start, End: m.End})
		}
	}
	for _, m := range fresh {
		for _, s := range (span{m.Start, m.End}).without(l.owned().memory) {
			it := describeMapping(m, s)
			if i := firstAfter(made, s.start, func(m chook.Mapping) uintptr { return m.End }); i < len(made) && made[i].Start < s.end {
				it.stack = made[i].Stack
			}
			items = append(items, it)
		}
	}
	return items, nil
}

// newMappings returns the parts of now that were not there before. It compares by
// address, because the kernel splits and merges the mappings of one file as it likes.
func newMappings(before, now []procfs.Mapping) (fresh []procfs.Mapping) {
	libraries := map[sys.FileID]bool{}
	for _, m := range now {
		if m.Executable && !m.Shared {
			libraries[m.File] = true
		}
	}
	for _, m := range now {
		if !m.Shared && libraries[m.File] || isSystemCache(m.Path) || isHeapDump(m.Path) {
			continue
		}
		var known []span
		for _, old := range before[firstAfter(before, m.Start, func(m procfs.Mapping) uintptr { return m.End }):] {
			if old.Start >= m.End {
				break
			}
			if old.File == m.File {
				known = append(known, span{old.Start, old.End})
			}
		}
		for _, s := range (span{m.Start, m.End}).without(known) {
			m.Start, m.End = s.start, s.end
			fresh = append(fresh, m)
		}
	}
	return fresh
}

// isSystemCache reports whether libc maps the file for life, for locales or name lookups.
func isSystemCache(file string) bool {
	return slices.ContainsFunc([]string{"/lib/locale/", "/share/locale/", "/gconv/gconv-modules.cache", "/nscd/", "/lib/sss/mc/"},
		func(part string) bool { return strings.Contains(file, part) })
}

func describeMapping(m procfs.Mapping, s span) item {
	it := item{
		kind: Mapping, id: mappingID{s, m.File}, count: 1, usage: units.Usage{Mappings: 1, Bytes: int64(s.end - s.start)},
		class: classOf(m.Path), file: filePath(m.Path), inode: m.File,
	}
	switch {
	case it.file == "":
		it.name = "private anonymous memory"
	case it.file == "/dev/zero":
		it.name = "shared anonymous memory"
	case strings.HasPrefix(it.file, "/memfd:"), strings.HasPrefix(it.file, "/SYSV"), strings.HasPrefix(it.file, "/dev/shm/"):
		it.name = it.file
	default:
		it.name, it.usage = m.Path, units.Usage{Mappings: 1, FileBytes: it.usage.Bytes}
	}
	return it
}
