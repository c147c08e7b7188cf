package promises

import (
	"encoding/json"
	"fmt"
	"go/build"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
)

var (
	goBlock = regexp.MustCompile("(?ms)^ *```go\n(.*?)^ *```$")
	place   = regexp.MustCompile(`(?m)^\t*// Here is a sample\.$`)
	elision = regexp.MustCompile(`(?m)(^\t+|\{ )\.\.\.( \}|$)`)
	// These parts of a sample cannot stand where the rest of it does.
	importLine = regexp.MustCompile(`(?m)^import .*$`)
	function   = regexp.MustCompile(`(?m)^func .*(\}|\{\n(.*\n)*?\})$`)
)

// Each page has a package in testdata/samples, which declares what its samples take for granted,
// and marks a place for each in turn. A sample with a package clause is a file by itself.
func TestEveryGoSampleInTheDocsCompiles(t *testing.T) {
	testenv.Slow(t)
	if !build.Default.CgoEnabled {
		testenv.Missing(t, "a C compiler (Debian: gcc)")
	}
	root := testenv.Must(filepath.Abs("../../.."))
	overlay, packages := map[string]string{}, []string{}
	for _, page := range append(testenv.Must(filepath.Glob(root+"/docs/*.md")), root+"/README.md") {
		dir := testenv.Must(filepath.Abs("testdata/samples/" + strings.TrimSuffix(filepath.Base(page), ".md")))
		files := withSamples(t, page, dir)
		for name, text := range files {
			overlay[name] = filepath.Join(t.TempDir(), "sample.go")
			require.NoError(t, os.WriteFile(overlay[name], []byte(text), 0o666))
		}
		if len(files) > 0 {
			packages = append(packages, dir)
		}
	}
	require.NotEmpty(t, packages)
	list := filepath.Join(t.TempDir(), "overlay.json")
	require.NoError(t, os.WriteFile(list, testenv.Must(json.Marshal(map[string]any{"Replace": overlay})), 0o666))
	out, err := exec.Command("go", append([]string{"build", "-overlay", list}, packages...)...).CombinedOutput()
	require.NoError(t, err, "%s", out)
}

// withSamples returns the files of a page's package by path, with its samples in them.
func withSamples(t *testing.T, page, dir string) map[string]string {
	text := string(testenv.Must(os.ReadFile(page)))
	files := map[string]string{}
	for _, at := range goBlock.FindAllStringSubmatchIndex(text, -1) {
		// The compiler's errors then name the line of the page.
		located := func(from int, code string) string {
			return fmt.Sprintf("\n//line %s:%d\n%s\n", page, 1+strings.Count(text[:at[2]+from], "\n"), elision.ReplaceAllString(code, "${1}panic(0)$2"))
		}
		sample, name := text[at[2]:at[3]], filepath.Join(dir, "context.go")
		if strings.HasPrefix(sample, "package ") {
			files[filepath.Join(dir, fmt.Sprint("sample", at[0], ".go"))] = located(0, sample)
			continue
		}
		if files[name] == "" {
			context, err := os.ReadFile(name)
			require.NoError(t, err, "%s has samples, and nothing to compile them in", page)
			files[name] = string(context)
		}
		for _, part := range importLine.FindAllStringIndex(sample, -1) {
			files[name] = strings.Replace(files[name], "\nimport ", located(part[0], sample[part[0]:part[1]])+"import ", 1)
		}
		for _, part := range function.FindAllStringIndex(sample, -1) {
			files[name] += located(part[0], sample[part[0]:part[1]])
		}
		rest := function.ReplaceAllStringFunc(importLine.ReplaceAllString(sample, ""), func(f string) string {
			return strings.Repeat("\n", strings.Count(f, "\n"))
		})
		mark := place.FindStringIndex(files[name])
		require.NotNil(t, mark, "%s has no place for this sample:\n%s", name, sample)
		files[name] = files[name][:mark[0]] + located(0, rest) + files[name][mark[1]:]
	}
	for name, text := range files {
		require.NotRegexp(t, place, text, "%s has more places than %s has samples", name, page)
	}
	return files
}
