//go:build linux && !tenure_posix

package watch

import (
	"path"
	"regexp"
	"strings"
)

// An item is one descriptor, mapping, thread or descendant. It has a name or a path, or neither.
type item struct{ kind, name, path string }

// A group is the items that share a row. Its fields are as the kernel gave them, and not safe to print.
type group struct{ Kind, Name string }

// A share is how much of a resource one group has.
type share struct {
	amount  int64
	example string // is the path of the group's last item, which is usually the newest
}

type tally map[group]share

var digits = regexp.MustCompile(`[0-9]+`)

// namedItem drops the numbers from a name, so that worker-1 and worker-2 are one group.
func namedItem(kind, name string) item {
	return item{kind: kind, name: digits.ReplaceAllLiteralString(name, "*")}
}

// targetItem classifies what a descriptor or a mapping refers to.
func targetItem(target string) item {
	name, deleted := strings.CutSuffix(target, " (deleted)")
	prefix, rest, _ := strings.Cut(name, ":")
	switch {
	case name == "":
		return item{kind: "anonymous"}
	case prefix == "[anon" || prefix == "[anon_shmem":
		return namedItem("anonymous", strings.Trim(rest, " ]"))
	case name[0] == '[' && name != "[heap]" && name != "[stack]":
		return item{kind: "kernel"}
	case prefix == "anon_inode":
		return item{kind: strings.Trim(rest, "[]")}
	case name[0] != '/':
		return item{kind: strings.Trim(prefix, "[]")}
	case deleted && prefix == "/memfd":
		return namedItem("memfd", rest)
	case deleted && (name == "/dev/zero" || strings.HasPrefix(name, "/SYSV")):
		return item{kind: "shared memory"}
	case deleted:
		return item{kind: "deleted", path: name}
	case path.Dir(name) == "/dev":
		return item{kind: "device", name: name}
	}
	return item{kind: "file", path: name}
}

// tallyItems counts items by group. The files of one directory are a group.
func tallyItems(items []item) tally {
	patterns := map[string]string{}
	for _, it := range items {
		if it.path != "" {
			patterns[parent(it.path)] = ""
		}
	}
	fillPatterns(patterns)
	t := tally{}
	for _, it := range items {
		g := group{it.kind, it.name}
		if it.path != "" {
			g.Name = patterns[parent(it.path)]
		}
		t[g] = share{t[g].amount + 1, it.path}
	}
	return t
}

// mostBranches is how many of a directory's subdirectories can have rows of their own.
const mostBranches = 6

// fillPatterns gives each directory the pattern of its row. That is dir/*, unless an ancestor has
// many branches in use, as when each leaked file has a temporary directory. Then it is ancestor/**.
func fillPatterns(patterns map[string]string) {
	seen, branches := map[string]bool{}, map[string]int{}
	for dir := range patterns {
		for ; dir != "" && !seen[dir]; dir = parent(dir) {
			seen[dir] = true
			branches[parent(dir)]++
		}
	}
	for dir := range patterns {
		patterns[dir] = dir + "/*"
		for above := parent(dir); above != ""; above = parent(above) {
			if branches[above] > mostBranches {
				patterns[dir] = above + "/**"
				break
			}
		}
	}
}

// parent returns the directory of an absolute path, which is empty for the root.
func parent(name string) string { return name[:max(strings.LastIndexByte(name, '/'), 0)] }
