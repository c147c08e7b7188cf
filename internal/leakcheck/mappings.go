package leakcheck

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/leakcheck/syshook"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/units"
)

// Mapping is a mapping that no scope owns.
const Mapping Kind = "mapping"

var mappings = detector{
	what: "unowned mappings", unavailable: !OnLinux, signed: true,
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
	made origin.Stamp // is zero unless its maker is known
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
	byGo := syshook.Mappings()
	for _, m := range byGo {
		if m.Private && m.Stamp > l.since && !isLibrarys(m.Signature) {
			fresh = append(fresh, m.Mapping)
		}
	}
	for _, m := range fresh {
		for _, s := range (span{m.Start, m.End}).without(l.owned().memory) {
			for _, part := range s.cutAt(byGo) {
				it := describeMapping(m, part)
				if i := firstAfter(byGo, part.start, endOfGos); i < len(byGo) && byGo[i].Start < part.end {
					it = it.signedBy(byGo[i].Signature)
				} else if i := firstAfter(made, part.start, func(m chook.Mapping) uintptr { return m.End }); i < len(made) && made[i].Start < part.end {
					it.stack = made[i].Stack
				}
				it.id = mappingID{part, m.File, it.maker.Stamp}
				if it.maker.Known() { // A record may have another number for the file than /proc has.
					it.id = mappingID{span: span{start: part.start}, made: it.maker.Stamp}
				}
				items = append(items, it)
			}
		}
	}
	if l.growth { // It has its own way of counting what finalizers release.
		return items, nil
	}
	for _, m := range syshook.ForgottenMappings(l.since) {
		it := describeMapping(m.Was, span{m.Was.Start, m.Was.End}).forgottenBy(m.Signature, m.Count)
		it.id = mappingID{span: span{start: m.Was.Start}, made: m.Stamp}
		items = append(items, it)
	}
	return distinct(items), nil
}

func endOfGos(m syshook.Mapping) uintptr { return m.End }

// cutAt divides s where each mapping begins, since the kernel joins neighbours that different lines have made.
func (s span) cutAt(list []syshook.Mapping) (parts []span) {
	for _, m := range list[firstAfter(list, s.start, endOfGos):] {
		if m.Start >= s.end {
			break
		}
		if m.Start > s.start {
			parts, s.start = append(parts, span{s.start, m.Start}), m.Start
		}
	}
	return append(parts, s)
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
		kind: Mapping, count: 1, usage: units.Usage{Mappings: 1, Bytes: int64(s.end - s.start)},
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
