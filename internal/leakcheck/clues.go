package leakcheck

import (
	"bytes"
	"encoding/binary"
	"path"
	"slices"
	"strings"
	"unicode/utf16"
	"unsafe"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/heapdump"
	"github.com/tenure/tenure/internal/leakcheck/syshook"
	"github.com/tenure/tenure/internal/origin"
)

// Go's own system calls pass no hook. But whatever makes a resource also allocates: an
// os.File that holds its number, or a copy of its path for the kernel. While every
// allocation is profiled and the collector is held back, a heap dump has those objects
// with their stacks.

// A clue lists what to look for in the heap, the surest first.
type clue []evidence

// A piece of evidence is a value that an object holds, with the way in which it was made.
type evidence struct {
	of     evidenceKind
	number uintptr
	text   string
}

type evidenceKind int

const (
	ofDescriptor evidenceKind = iota
	ofProcess
	ofHandle

	// The rest are found in garbage.
	ofPath
	ofWord    // is one in the command line of a child
	ofAnyExec // is any child at all
)

func descriptorClue(fd int, file string) clue {
	return append(clue{{of: ofDescriptor, number: uintptr(fd)}}, pathClue(file)...)
}

func pidClue(pid int) clue      { return clue{{of: ofProcess, number: uintptr(pid)}} }
func handleClue(h uintptr) clue { return clue{{of: ofHandle, number: h}} }
func pathClue(file string) clue { return clue{{of: ofPath, text: file}} }

// launcherClue leads to the child that has started a program.
func launcherClue(program string) clue {
	return clue{{of: ofWord, text: path.Base(program)}, {of: ofAnyExec}}
}

// findLines gives stacks to the items that have none, where their clues lead to one line.
// It then drops those that the options ignore by that stack.
func (c *Check) findLines(f *findings) {
	wanted := map[evidence]bool{}
	for _, it := range f.items {
		if _, tried := c.foundLines[it.id]; !tried && len(it.stack) == 0 {
			for _, t := range it.clue {
				wanted[t] = true
			}
		}
	}
	var found map[evidence][]origin.Frame
	if len(wanted) > 0 && c.profiled {
		found = c.follow(wanted)
	}
	for i := range f.items {
		it := &f.items[i]
		if len(it.stack) > 0 || len(it.clue) == 0 {
			continue
		}
		stack, tried := c.foundLines[it.id]
		for _, t := range it.clue {
			if !tried && stack == nil {
				stack = found[t]
			}
		}
		if last := it.clue[len(it.clue)-1].of; stack == nil && (last == ofProcess || last == ofAnyExec) {
			stack = chook.Current.Launcher(c.cSince)
		}
		it.stack, c.foundLines[it.id] = stack, stack
	}
	f.items = slices.DeleteFunc(f.items, c.config.ignores)
}

// follow returns the stack of each piece of evidence that is wanted. It is nil for one that
// several lines have left, since a wrong line is worse than none.
func (c *Check) follow(wanted map[evidence]bool) map[evidence][]origin.Frame {
	dump, err := heapdump.Take()
	if err != nil {
		return nil // The report says that the line is missing.
	}
	defer dump.Close()
	found := map[evidence][]origin.Frame{}
	dump.Samples(func(pcs []uintptr) func([]byte) {
		frames := origin.Expand(pcs)
		read := readerOf(frames)
		if read == nil || usersFrames(frames) == nil {
			return nil
		}
		stack := fromUsersCall(frames)
		// An earlier test may have left garbage with the same path or command in it.
		stale := c.test != nil && c.test.IsAnotherTests(stack)
		return func(object []byte) {
			for _, t := range read(object) {
				if stale && t.of >= ofPath {
					continue
				}
				if earlier, seen := found[t]; wanted[t] && !seen {
					found[t] = stack
				} else if seen && !slices.Equal(chooseFrames(earlier), chooseFrames(stack)) {
					found[t] = nil
				}
			}
		}
	})
	return found
}

// fromUsersCall cuts a stack down to begin with the call that the user's code has made.
func fromUsersCall(frames []origin.Frame) []origin.Frame {
	frames = slices.DeleteFunc(frames, func(f origin.Frame) bool { return f.IsRuntime() || isCheckers(f) })
	return frames[max(slices.IndexFunc(frames, isUsers)-1, 0):]
}

const wordSize = int(unsafe.Sizeof(uintptr(0)))

// readerOf returns the function that reads the evidence in the objects of one stack, or nil
// if they hold none. The tests of each kind fail if Go changes one of these layouts.
func readerOf(stack []origin.Frame) func(object []byte) []evidence {
	first := slices.IndexFunc(stack, func(f origin.Frame) bool { return !f.IsRuntime() })
	if first < 0 {
		return nil
	}
	under := func(names ...string) bool {
		return slices.ContainsFunc(stack, func(f origin.Frame) bool { return slices.Contains(names, f.Function) })
	}
	number := func(of evidenceKind, offset int) func([]byte) []evidence {
		return func(object []byte) []evidence {
			if len(object) < offset+2*wordSize {
				return nil
			}
			return []evidence{{of: of, number: heapdump.Word(object[offset:])}}
		}
	}
	switch name := stack[first].Function; {
	case name == "os.newFile", name == "net.newFD":
		const lockSize = 16 // Both begin with a poll.FD, whose descriptor follows its lock.
		return number(ofDescriptor, lockSize)
	case name == "os.newRoot":
		return readRoot
	case name == "os.newHandleProcess", name == "os.newPIDProcess":
		return number(ofProcess, 0)
	case strings.HasPrefix(name, "internal/sync.newEntryNode") && under("runtime/cgo.NewHandle"):
		return readHandle
	case name == "syscall.SlicePtrFromStrings" && under("os.StartProcess"):
		return readCommandLine
	case strings.HasSuffix(name, ".ByteSliceFromString") && slices.ContainsFunc(stack, makesFiles):
		return func(object []byte) []evidence {
			file, _, _ := bytes.Cut(object, []byte{0})
			return pathClue(string(file))
		}
	case name == "syscall.UTF16FromString" && slices.ContainsFunc(stack, makesFiles):
		return readWidePath
	}
	return nil
}

// makesFiles reports whether f is a system call that opens or makes the file that it names.
func makesFiles(f origin.Frame) bool {
	name := strings.ToLower(f.ShortFunction())
	pkg, name, _ := strings.Cut(name, ".")
	return (pkg == "syscall" || pkg == "unix") && (strings.HasPrefix(name, "open") || strings.HasPrefix(name, "mk"))
}

// readRoot reads what an os.Root points to: a name, a lock, the descriptor, a count of users, and
// whether it is closed. One that is keeps its number.
func readRoot(object []byte) []evidence {
	const descriptorAt = 2*wordSize + 8
	const closedAt = descriptorAt + 2*wordSize
	if len(object) <= closedAt || object[closedAt] != 0 {
		return nil
	}
	return []evidence{{of: ofDescriptor, number: heapdump.Word(object[descriptorAt:])}}
}

// readWidePath reads the copy of a path that is made for Windows.
func readWidePath(object []byte) []evidence {
	var file []uint16
	for ; len(object) >= 2 && object[0]|object[1] != 0; object = object[2:] {
		file = append(file, binary.LittleEndian.Uint16(object))
	}
	return pathClue(string(utf16.Decode(file)))
}

// readHandle reads an entry of a sync.Map: a flag, a link, and then the key as an interface.
func readHandle(entry []byte) []evidence {
	if len(entry) < 4*wordSize {
		return nil
	}
	h, ok := heapdump.Load(heapdump.Word(entry[3*wordSize:]))
	if !ok {
		return nil
	}
	return handleClue(h)
}

// readCommandLine reads the arguments of a child, or its environment, which it passes over.
func readCommandLine(text []byte) []evidence {
	found := []evidence{{of: ofAnyExec}}
	if first, _, _ := bytes.Cut(text, []byte{0}); !bytes.Contains(first, []byte("=")) {
		for word := range bytes.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune("\x00 \t\n/;&|()'\"", r) }) {
			found = append(found, evidence{of: ofWord, text: string(word)})
		}
	}
	return found
}

func howToGetLines() string {
	if syshook.On {
		return "look for a system call that C or assembly makes by its number, or for a process that C starts from several lines"
	}
	ways := "run the test alone with TENURE_TRACE=lines, and without -bench or -memprofile"
	if wantsEveryLine() {
		ways = "run the tests with the tenure command, which sees raw system calls and every child"
		if !OnLinux {
			ways = "look for a raw system call or for C, whose lines are known only on Linux"
		}
	}
	if !chook.Imported && OnLinux {
		ways += "; if C made it, " + chook.Import
	}
	return ways
}
