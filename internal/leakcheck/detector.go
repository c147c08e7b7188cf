package leakcheck

import (
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/units"
)

// detectors lists them all. Of two leaks of one size, the earlier is reported first.
var detectors = []*detector{
	&scopes,
	&descriptors,
	&mappings,
	&children,
	&descendants,
	&segments,
	&sharedNames,
	&tempFiles,
	&goroutines,

	&processMemory,
	&threads,
	&handles,

	&lostBlocks,
	&cHeap,
	&goHeap,
	&doubling,
}

// A detector finds the leaks of one kind, or of a few that it tells apart itself.
type detector struct {
	what  string // is such as "unowned descriptors", for a note that they were not checked
	kinds map[Kind]wording

	perTest     bool // it can tell parallel tests apart
	signed      bool // it can too, in a program that the tenure command has built
	growthOnly  bool // only a growth check has a use for it
	finalOnly   bool // a growth check has no use for it
	collects    bool // it may run the collector, which hides the leaks of others
	unavailable bool // this system lacks what it reads
	finalizable bool // what a finalizer releases of it is Collected, and not a leak of its own kind

	// begin takes the baseline.
	begin func(*Check) (probe, error)
}

// A probe is a detector with its baseline.
type probe struct {
	gained func(*look) ([]item, error)
	end    func() // may be nil
}

// withoutBaseline is the begin of a detector that needs none.
func withoutBaseline(gained func(*look) ([]item, error)) func(*Check) (probe, error) {
	return func(*Check) (probe, error) { return probe{gained: gained}, nil }
}

func gainedNothing(*look) ([]item, error) { return nil, nil }

// A wording is how a report speaks of a kind: "2 <noun>s <state>", and "fix: <advice>".
type wording struct {
	noun, state, advice string
	severity            severity
}

// A severity says what becomes of a kind that the options do not mention.
type severity int

const (
	failing   severity = iota
	noted              // is told in a note
	onRequest          // is not looked for
)

// An item is something that has been gained, or several from one place.
type item struct {
	kind  Kind // is empty for a thing that is reported as part of another
	count int
	usage units.Usage
	stack []origin.Frame

	// id is comparable, and tells the item from any other, so that one check can keep
	// the others from reporting it again. It may be nil.
	id any

	name  string   // is for people
	holds []string // are the names of a few things in it
	class string   // stands in for a stack that is not known

	file, scope string // are for IgnoreFile and IgnoreScope

	// clue leads to the Go line that made an item which has no stack. It needs an id.
	clue clue

	maker     origin.Signature // is known only in a program that the tenure command has built
	creator   uint64           // is the goroutine that started it, if it is one
	forgotten bool             // says that a finalizer has released it

	// parts are the ids and inodes of other items that this one accounts for. They are
	// folded into it, so that one cause is one entry.
	parts []any
	inode sys.FileID

	objects goObjects // describes an item of the Go heap
	process process   // is for the memory of a process

	// unsettled makes a check wait, as for a leak, although the item is only noted.
	unsettled bool
}
