// Package known reads and writes the file of leaks that a module lives with for now.
package known

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/leakcheck"
	"github.com/tenure/tenure/internal/origin"
)

const version = 1

// A Key tells leaks apart by what outlasts an edit, so it has no file and no line.
type Key struct {
	Package  string         `json:"package"`
	Test     string         `json:"test,omitempty"`
	Kind     leakcheck.Kind `json:"kind"`
	Function string         `json:"function,omitempty"`
}

// Leaks holds the number of places that leak, for each Key. A place is a stack, however often it is taken.
type Leaks map[Key]int

type (
	file struct {
		Version int     `json:"version"`
		Leaks   []entry `json:"leaks"`
	}
	entry struct {
		Key
		Places int `json:"places"`
	}
)

// literal matches the end of the name of a function literal, with the function that holds it.
// What comes before that changes with inlining, and its number with each literal that is added above it.
var literal = regexp.MustCompile(`([^.]+?)(\[\.\.\.\])?(\.(func|gowrap|deferwrap)\d+|\.\d+|-range\d+)+$`)

func keyOf(pkg, test string, leak leakcheck.Leak) Key {
	function := leak.Culprit().ShortFunction()
	if match := literal.FindStringSubmatch(function); match != nil {
		function = match[1] + ".func"
	}
	// What is made once for all tests is left by whichever runs first.
	if slices.ContainsFunc(leak.Stack, func(f origin.Frame) bool { return f.Function == "sync.(*Once).doSlow" }) {
		return Key{pkg, "", leak.Kind, function}
	}
	return Key{pkg, cmp.Or(test, leak.TestFunction()), leak.Kind, function}
}

// Of counts the leaks of one test.
func Of(pkg, test string, leaks []leakcheck.Leak) Leaks {
	places := Leaks{}
	for _, leak := range leaks {
		places[keyOf(pkg, test, leak)]++
	}
	return places
}

// Split divides the leaks of one test. If a Key has more places than it had, all are fresh,
// since nothing says which is the new one.
func (k Leaks) Split(pkg, test string, leaks []leakcheck.Leak) (fresh, old []leakcheck.Leak) {
	places := Of(pkg, test, leaks)
	for _, leak := range leaks {
		if key := keyOf(pkg, test, leak); places[key] > k[key] {
			fresh = append(fresh, leak)
		} else {
			old = append(old, leak)
		}
	}
	return fresh, old
}

// Add gives each Key the greater of its two numbers.
func (k Leaks) Add(more Leaks) {
	for key, places := range more {
		k[key] = max(k[key], places)
	}
}

// Read returns the leaks in a file.
func Read(name string) (Leaks, error) {
	text, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	leaks, err := parse(bytes.TrimPrefix(text, []byte("\ufeff")))
	if err != nil {
		return nil, fmt.Errorf("the file of known leaks %s %w", name, err)
	}
	return leaks, nil
}

func parse(text []byte) (Leaks, error) {
	const remedy = "mend it, or delete it and run tenure test -record"
	var f file
	var syntax *json.SyntaxError
	switch err := json.Unmarshal(text, &f); {
	case f.Version > version:
		return nil, fmt.Errorf("is at version %d, and this tenure reads version %d; update tenure", f.Version, version)
	case bytes.Contains(text, []byte("\n<<<<<<< ")):
		return nil, errors.New("has a merge conflict in it; " + remedy)
	case bytes.IndexByte(text, 0) >= 0:
		return nil, errors.New("is not in UTF-8; save it as that, or delete it and run tenure test -record")
	case errors.As(err, &syntax):
		return nil, fmt.Errorf("is damaged at line %d (%w); %s", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err, remedy)
	case err != nil:
		return nil, fmt.Errorf("is damaged (%w); %s", err, remedy)
	case f.Version != version || f.Leaks == nil:
		return nil, errors.New(`lacks its "version" or its "leaks"; ` + remedy)
	}
	leaks := Leaks{}
	for i, e := range f.Leaks {
		if e.Package == "" || e.Kind == "" || e.Places < 1 {
			return nil, fmt.Errorf(`lacks the "package", "kind" or "places" of leak %d; %s`, i+1, remedy)
		}
		leaks.Add(Leaks{e.Key: e.Places})
	}
	return leaks, nil
}

// Encode returns the text of a file. It has one leak on each line, in order, so that changes merge well.
func (k Leaks) Encode() []byte {
	var lines []string
	for _, key := range slices.SortedFunc(maps.Keys(k), compare) {
		line, _ := json.Marshal(entry{key, k[key]}) // It holds only text and a number.
		lines = append(lines, "\n\t"+string(line))
	}
	return fmt.Appendf(nil, "{\"version\": %d, \"leaks\": [%s\n]}\n", version, strings.Join(lines, ","))
}

func compare(a, b Key) int {
	return cmp.Or(cmp.Compare(a.Package, b.Package), cmp.Compare(a.Test, b.Test), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Function, b.Function))
}
