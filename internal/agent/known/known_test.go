package known

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/leakcheck"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

// stored is a file of version 1, which every later release must read.
const stored = `{"version": 1, "leaks": [
	{"package":"example.com/m","kind":"temp-file","function":"m.TestMain","places":1},
	{"package":"example.com/m","test":"TestOpen","kind":"descriptor","function":"m.(*DB).open","places":2}
]}
`

func read(t *testing.T, text string) (Leaks, error) {
	file := t.TempDir() + "/known.json"
	testenv.Check(os.WriteFile(file, []byte(text), 0o600))
	return Read(file)
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	for _, text := range []string{stored, "\ufeff" + stored, strings.ReplaceAll(stored, "\n", "\r\n"), strings.Join(strings.Fields(stored), "")} {
		leaks, err := read(t, text)
		require.NoError(t, err)
		assert.Equal(t, 2, leaks[Key{"example.com/m", "TestOpen", leakcheck.Descriptor, "m.(*DB).open"}])
		assert.Equal(t, stored, string(leaks.Encode()))
	}
	none, err := read(t, string(Leaks{}.Encode()))
	assert.NoError(t, err)
	assert.Empty(t, none)
}

func TestDamageIsNamed(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	for text, want := range map[string]string{
		"":                                      "is damaged at line 1",
		strings.Replace(stored, "2}", "2},", 1): "is damaged at line 4",
		strings.Replace(stored, "2}", "0}", 1):  "of leak 2",
		strings.Replace(stored, "1,", "2,", 1):  "update tenure",
		strings.Replace(stored, "[\n", "[\n<<<<<<< HEAD\n", 1): "merge conflict",
		"\xff\xfe{\x00":                 "is not in UTF-8",
		"[]":                            "is damaged",
		`{"version": 1, "results": []}`: `lacks its "version" or its "leaks"`,
	} {
		_, err := read(t, text)
		assert.ErrorContains(t, err, want)
	}
}

func TestALiteralKeepsItsKeyWhenItIsRenumberedOrInlined(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	for function, want := range map[string]string{
		"m.(*DB).open":                    "m.(*DB).open",
		"m.function2":                     "m.function2",
		"m.(*DB).open.func1":              "open.func",
		"m.(*DB).open.func2.1":            "open.func",
		"m.TestOpen.(*DB).open.func7":     "open.func",
		"m.open[...].func1.gowrap2":       "open.func",
		"m.open-range1":                   "open.func",
		"m.TestOpen.func1.open.func3":     "open.func",
		"m.TestOpen.TestOpen.func1.func2": "TestOpen.func",
	} {
		leak := leakcheck.Leak{Stack: []origin.Frame{{Function: "example.com/" + function, File: "m.go"}}}
		assert.Equal(t, want, keyOf("", "", leak).Function, function)
	}
}

func FuzzAFileIsRefusedOrSavedAsItWasRead(f *testing.F) {
	for _, seed := range []string{
		stored, "", "[]", `{"version": 2}`, `{"version": 1, "leaks": []}`, stored[:80], "{\n<<<<<<< HEAD\n", "\xff\xfe{\x00",
		`{"version":1,"leaks":[{"package":"\u0000<","kind":"k","places":1},{"package":"\u0000<","kind":"k","places":3}]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		leaks, err := parse(text)
		if err != nil {
			assert.Regexp(t, "tenure test -record$|update tenure$", err.Error(), "it gives the remedy")
			return
		}
		again, err := parse(leaks.Encode())
		require.NoError(t, err)
		assert.Equal(t, leaks, again)
	})
}
