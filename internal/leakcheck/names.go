package leakcheck

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/leakcheck/dirwatch"
	"github.com/tenure/tenure/internal/leakcheck/syshook"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/plain"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/units"
)

// watchNames begins a probe for what this process leaves in a directory that other
// programs use too.
func watchNames(kind Kind, dir string) (probe, error) {
	if syshook.On {
		syshook.WatchDir(dir)
	}
	w, err := dirwatch.Begin(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return probe{gained: gainedNothing}, nil
	} else if err != nil {
		return probe{}, err
	}
	return probe{gained: func(l *look) ([]item, error) { return gainedNames(l, kind, w) }, end: w.End}, nil
}

type nameID struct {
	path string
	file sys.FileID
}

func gainedNames(l *look, kind Kind, w *dirwatch.Watch) (items []item, _ error) {
	files, err := w.New()
	if len(files) == 0 {
		return nil, err
	}
	held := l.holdings()
	var doubtful []dirwatch.File
	for _, f := range files {
		it := describeName(kind, f, held)
		if held.owned[f.ID] || f.IsDir && isTestsTempDir(f.Path, it.maker) {
			continue
		}
		// C's hooks know a file by its inode, which may since have passed to another program's.
		isOurs := f.Doubt == nil || it.maker.Known() || held.holders[f.ID] > 0 || len(it.stack) > 0 && w.InodesAreUnique()
		if isOurs {
			items = append(items, it)
		} else if !l.config.ignoresFile(f.Path) {
			doubtful = append(doubtful, f)
		}
	}
	if err == nil && len(doubtful) > 0 {
		err = noteOnAuthors(doubtful)
	}
	return items, err
}

func describeName(kind Kind, f dirwatch.File, held *holdings) item {
	it := item{
		kind: kind, id: nameID{f.Path, f.ID}, count: 1, name: f.Path, class: filepath.Dir(f.Path), file: f.Path,
		stack: chook.Current.File(f.ID.Dev, f.ID.Ino), clue: pathClue(f.Path),
	}
	if syshook.On {
		it = it.signedBy(syshook.Name(filepath.Split(f.Path)))
	}
	size, inodes := f.Size, []sys.FileID{f.ID}
	if f.IsDir {
		it.name += "/"
		size = 0
		for _, inner := range dirwatch.Contents(f.Path) {
			size, inodes = units.Sum(size, inner.Size), append(inodes, inner.ID)
			it.holds = addExamples(it.holds, strings.TrimPrefix(inner.Path, it.name))
		}
	}
	if !syshook.On { // With the hooks each holder has a line of its own, and may be new where the name is known.
		it.parts = held.asParts(inodes...)
	}
	switch {
	case kind == SharedName:
		it.usage.Bytes = size
	case !held.growth: // A log that gets longer is no leak.
		it.usage.FileBytes = size
	}
	return it
}

// isTestsTempDir reports whether a directory is one that package testing will remove. If its maker is
// not known, it is one that is named after its test, with a random number, and holds a numbered directory for
// each call of TempDir, unless the test has removed those.
func isTestsTempDir(dir string, maker origin.Signature) bool {
	if maker.Known() {
		return slices.ContainsFunc(maker.Stack.AllFrames(), func(f origin.Frame) bool { return f.Function == "testing.(*common).TempDir" })
	}
	const digits = "0123456789"
	name := filepath.Base(dir)
	if !hasAnyPrefix(name, "Test", "Benchmark", "Fuzz") || strings.TrimRight(name, digits) == name {
		return false
	}
	entries, _ := os.ReadDir(dir) // It may be on its way out.
	return len(entries) == 0 || slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return e.IsDir() && len(e.Name()) >= 3 && strings.Trim(e.Name(), digits) == ""
	})
}

func noteOnAuthors(files []dirwatch.File) noteError {
	which := plain.Text(files[0].Path)
	if len(files) > 1 {
		which += " and " + units.Count(int64(len(files)-1), "more name")
	}
	return noteError(fmt.Sprintf("%s appeared during the check, and may be another program's: %v", which, files[0].Doubt))
}
