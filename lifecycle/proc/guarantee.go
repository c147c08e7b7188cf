package proc

// A Guarantee says which of a command's descendants are sure to end with it.
type Guarantee int

const (
	// WholeTree means that none survives Close or the death of this program,
	// even by SIGKILL, and even if it has called setsid or forked twice.
	WholeTree Guarantee = iota + 1

	// GroupOnly means that Close ends the command's process group, but not a
	// descendant that has left it. If this program is killed, so is the group on
	// macOS, but only the command itself on Linux.
	GroupOnly

	// CommandOnly is GroupOnly for a command that SysProcAttr.Pgid has put in
	// somebody else's group, which is left alone.
	CommandOnly
)

// String returns a few words such as "whole tree".
func (g Guarantee) String() string {
	switch g {
	case WholeTree:
		return "whole tree"
	case GroupOnly:
		return "process group only"
	case CommandOnly:
		return "command only"
	}
	return "no guarantee"
}

// PlainGroup starts the command in a process group with no supervisor. It starts
// faster and saves a process, at the price of [GroupOnly]. Only Linux has
// supervisors, so elsewhere it changes nothing.
func PlainGroup() Option { return option(func(c *config) { c.plain = true }) }

// Guarantee returns what holds for p. It is [WholeTree] unless [PlainGroup] was
// given on Linux, or [CanSupervise] returns an error.
func (p *Process) Guarantee() Guarantee {
	if p == nil {
		return 0
	}
	return p.guarantee
}

// CanSupervise returns nil if commands get a supervisor in this program, and
// otherwise the reason why they fall back on a plain process group, as they always
// do on macOS. On Windows it returns nil, since a job object does that work.
func CanSupervise() error { return canSupervise() }
