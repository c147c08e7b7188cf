// Kinds runs each input under four leak checkers, and prints what they say as a table.
// It needs valgrind, and must run in the directory above its own.
package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/tools/bench/kinds/inputs"
)

// A checker judges by its output, beside that for the input that does nothing.
type checker struct {
	name, build string
	wrapper     []string
	verdict     func(out, control string) string
}

var checkers = []checker{
	{name: "tenure", build: "-tags=ctrace", verdict: func(out, _ string) string {
		return cmp.Or(found(out, `found \d+ leak`, "found"), found(out, "leak check: ", "note"))
	}},
	{name: "goleak", build: "-tags=", verdict: func(out, _ string) string { return found(out, "found unexpected goroutines", "found") }},
	{name: "asan", build: "-asan", verdict: func(out, _ string) string { return found(out, "detected memory leaks", "found") }},
	{
		name: "valgrind", build: "-tags=valgrind", wrapper: strings.Fields("valgrind --leak-check=full --track-fds=yes --undef-value-errors=no --num-callers=30"),
		verdict: func(out, control string) string {
			// A child that Go has forked reports too, before the program does.
			nulls := func(text string) int {
				return strings.Count(text[max(strings.LastIndex(text, "FILE DESCRIPTORS"), 0):], ": /dev/null")
			}
			if nulls(out) > nulls(control) {
				return found(out, "FILE DESCRIPTORS", "found")
			}
			// Every Go thread is "possibly lost", so a record counts only if it is the input's.
			return found(out, `lost in loss record.*(\n==\d+==    .*)*(input_|_Cmalloc)`, "found")
		},
	},
}

// found returns a verdict if the output matches, and says whether that names the Go line.
func found(out, pattern, verdict string) string {
	at := regexp.MustCompile(pattern).FindStringIndex(out)
	switch {
	case at == nil:
		return ""
	case regexp.MustCompile(`inputs\.go:([4-9]\d)`).MatchString(out[at[0]:]):
		return verdict + ", with the line"
	}
	return verdict
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	dir, err := os.MkdirTemp("", "kinds")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // It is temporary.
	rows := make([]string, len(inputs.All))
	for _, c := range checkers {
		program := filepath.Join(dir, c.name+".test")
		if out, err := exec.Command("go", "test", "-c", "-o", program, c.build, "./kinds/inputs").CombinedOutput(); err != nil {
			return fmt.Errorf("building for %s: %w\n%s", c.name, err, out)
		}
		var control string
		for i := range inputs.All {
			command := append(c.wrapper[:len(c.wrapper):len(c.wrapper)], program, "-test.v")
			cmd := exec.Command(command[0], command[1:]...)
			cmd.Env = append(os.Environ(), "CHECKER="+c.name, fmt.Sprint("INPUT=", i), "TMPDIR="+dir)
			out, err := cmd.CombinedOutput()
			tidy()
			if !strings.Contains(string(out), ": TestInput") {
				return fmt.Errorf("%s under %s did not finish: %w\n%s", inputs.All[i].Name, c.name, err, out)
			}
			control = cmp.Or(control, string(out))
			rows[i] += " " + cmp.Or(c.verdict(string(out), control), "passes") + " |"
		}
	}
	fmt.Println("| input | Tenure | goleak | `go test -asan` | valgrind |\n|---|---|---|---|---|")
	for i, row := range rows {
		fmt.Println("| " + inputs.All[i].Name + " |" + row)
	}
	return nil
}

// tidy removes what an input may have left outside its process.
func tidy() {
	_ = os.Remove(inputs.SharedName)
	if id, err := unix.SysvShmGet(inputs.SegmentKey, 0, 0); err == nil {
		_, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil)
	}
}
