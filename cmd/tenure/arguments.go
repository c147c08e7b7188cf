package main

import (
	"os"
	"slices"
	"strings"
)

// These are the flags of the go command, which must be known to tell a flag's value from a package.
var (
	buildSwitches = strings.Fields("a asan buildvcs cover linkshared modcacherw msan race trimpath")
	buildValues   = strings.Fields(`asmflags buildmode compiler covermode coverpkg gccgoflags gcflags installsuffix ldflags mod modfile
		overlay p pgo pkgdir tags toolexec`)
	// These change only what the go command prints.
	talkSwitches = strings.Fields("n v work x")

	testSwitches = strings.Fields("artifacts benchmem c failfast fullpath json short")
	testValues   = strings.Fields(`bench benchtime blockprofile blockprofilerate count coverprofile cpu cpuprofile exec fuzz fuzzminimizetime
		fuzztime list memprofile memprofilerate mutexprofile mutexprofilefraction o outputdir parallel run shuffle skip timeout trace vet`)
)

// arguments are what is left of a command line for the go command and the program.
type arguments struct {
	flags    []goFlag
	packages []string
	rest     []string // is for the test binary or the program
	// foreign says that some flags are neither Tenure's nor the go command's.
	foreign bool
}

// A goFlag has the value "true" if it is a switch that was given none.
type goFlag struct{ name, value string }

// value returns the last that a flag has been given.
func (a *arguments) value(name string) string {
	for _, f := range slices.Backward(a.flags) {
		if f.name == name {
			return f.value
		}
	}
	return ""
}

// take returns the value of a flag, which the go command is then not given.
func (a *arguments) take(name string) string {
	value := a.value(name)
	a.flags = slices.DeleteFunc(a.flags, func(f goFlag) bool { return f.name == name })
	return value
}

func (a *arguments) allFlags() (words []string) {
	for _, f := range a.flags {
		words = append(words, "-"+f.name+"="+f.value)
	}
	return words
}

// buildFlags returns those that decide what is compiled, and how.
func (a *arguments) buildFlags() []string {
	build := arguments{flags: slices.DeleteFunc(slices.Clone(a.flags), func(f goFlag) bool {
		return !slices.Contains(buildSwitches, f.name) && !slices.Contains(buildValues, f.name)
	})}
	return build.allFlags()
}

// parseTest reads a command line as go test does. Flags may come on both sides of the packages, and
// those that it does not know are the test binary's.
func (o *options) parseTest(words []string) (*arguments, error) {
	a := new(arguments)
	listEnded, mayBeValue := false, false
	for len(words) > 0 {
		word := words[0]
		switch {
		case word == "-args" || word == "--args":
			a.rest, a.foreign = append(a.rest, words[1:]...), true
			return a, nil
		case word == "--" || !isFlag(word) && listEnded && !mayBeValue:
			a.rest = append(a.rest, words...)
			return a, nil
		case !isFlag(word) && listEnded:
			a.rest, words, mayBeValue = append(a.rest, word), words[1:], false
		case !isFlag(word):
			a.packages, words = append(a.packages, word), words[1:]
		default:
			used, err := o.parseFlag(a, words, testSwitches, testValues)
			if err != nil {
				return nil, err
			}
			listEnded, mayBeValue = listEnded || used == 0 || a.packages != nil, used == 0 && !strings.Contains(word, "=")
			if used == 0 {
				a.rest, a.foreign = append(a.rest, word), true
			}
			words = words[max(used, 1):]
		}
	}
	return a, nil
}

// parseRun reads a command line as go run does: flags, a package or some files, and the program's own arguments.
func (o *options) parseRun(words []string) (*arguments, error) {
	a := new(arguments)
	for len(words) > 0 && isFlag(words[0]) {
		if words[0] == "--" {
			words = words[1:]
			break
		}
		used, err := o.parseFlag(a, words, nil, nil)
		if err != nil {
			return nil, err
		} else if used == 0 {
			return nil, misusef("there is no flag %s; the program's own flags come after the package", words[0])
		}
		words = words[used:]
	}
	if len(words) == 0 {
		return nil, misusef("name the package to run, as in: tenure run .")
	}
	n := 1
	for n < len(words) && isGoFile(words[0]) && isGoFile(words[n]) {
		n++
	}
	a.packages, a.rest = words[:n], words[n:]
	return a, nil
}

func isFlag(word string) bool   { return len(word) > 1 && word[0] == '-' }
func isGoFile(word string) bool { return strings.HasSuffix(word, ".go") }

// parseFlag reads the flag that words begin with, and returns how many of them it takes. That is none if
// the flag is neither Tenure's, nor a build flag, nor among the others that are given.
func (o *options) parseFlag(a *arguments, words, switches, values []string) (used int, _ error) {
	name, value, joined := strings.Cut(strings.TrimPrefix(words[0][1:], "-"), "=")
	own := o.Lookup(name)
	if short := strings.TrimPrefix(name, "test."); short == "v" || slices.Contains(switches, short) || slices.Contains(values, short) {
		name = short
	}
	isSwitch := slices.Contains(slices.Concat(buildSwitches, talkSwitches, switches), name)
	if own != nil {
		_, isSwitch = own.Value.(interface{ IsBoolFlag() bool })
	}
	used = 1
	switch {
	case name == "h" || name == "help":
		return 0, o.help()
	case own == nil && !isSwitch && name != "C" && !slices.Contains(buildValues, name) && !slices.Contains(values, name):
		return 0, nil
	case joined:
	case isSwitch:
		value = "true"
	case len(words) == 1:
		return 0, misusef("the flag -%s needs a value", name)
	default:
		value, used = words[1], 2
	}
	var err error
	switch {
	case own != nil:
		err = own.Value.Set(value)
	case name == "C":
		err = os.Chdir(value)
	default:
		a.flags = append(a.flags, goFlag{name, value})
	}
	if err != nil {
		return 0, misusef("-%s=%s: %w", name, value, err)
	}
	return used, nil
}
