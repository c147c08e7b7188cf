package promises

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/test/testenv"
)

// listed returns what go list prints with a format for each package of the module,
// as words, with the module's path left off.
func listed(t *testing.T, format string) map[string][]string {
	if testenv.Wine {
		t.Skip("there is no go command under Wine")
	}
	cmd := exec.Command("go", "list", "-tags=mujoco,mpi", "-e", "-f", "{{.ImportPath}} "+format, "./...")
	cmd.Dir, cmd.Env = "../../..", append(os.Environ(), "GOOS=linux", "CGO_ENABLED=1")
	out, err := cmd.Output()
	if err != nil {
		testenv.Missing(t, "the go command: "+err.Error())
	}
	packages := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), origin.Module, "./")) {
		words := strings.Fields(line)
		packages[strings.TrimPrefix(words[0], "./")] = words[1:]
	}
	return packages
}

func TestImportsPointDownTheTableOfTheArchitecturePage(t *testing.T) {
	page := string(testenv.Must(os.ReadFile("../../../docs/architecture.md")))
	_, table, _ := strings.Cut(page, "\n## Packages")
	table, _, _ = strings.Cut(table, "\n## ")
	var order []string
	for _, row := range regexp.MustCompile(`(?m)^\| (.*?) \|`).FindAllStringSubmatch(table, -1) {
		for _, name := range regexp.MustCompile("`(.*?)`").FindAllStringSubmatch(row[1], -1) {
			order = append(order, name[1])
		}
	}
	// A name that ends in a slash stands for all the packages below it.
	rank := func(pkg string) int {
		return slices.IndexFunc(order, func(name string) bool {
			return name == pkg || strings.HasSuffix(name, "/") && strings.HasPrefix(pkg, name)
		})
	}
	unused := slices.Clone(order)
	for pkg, imports := range listed(t, `{{join .Imports " "}}`) {
		require.GreaterOrEqual(t, rank(pkg), 0, "the table leaves out %s", pkg)
		unused = slices.DeleteFunc(unused, func(name string) bool { return name == order[rank(pkg)] })
		for _, imported := range imports {
			if imported, ours := strings.CutPrefix(imported, "./"); ours {
				assert.LessOrEqual(t, rank(pkg), rank(imported), "%s imports %s", pkg, imported)
			}
		}
	}
	assert.Empty(t, unused, "the table names packages that do not exist")
}

func TestProgramsLinkNeitherTestingNorFlag(t *testing.T) {
	for pkg, deps := range listed(t, `{{join .Deps " "}}`) {
		if !strings.Contains(pkg, "internal/") && !strings.HasPrefix(pkg, "examples/") && !strings.HasPrefix(pkg, "cmd/") {
			assert.NotContains(t, deps, "testing", pkg)
			assert.NotContains(t, deps, "flag", pkg)
		}
	}
}

func TestExamplesCanBeCopiedOut(t *testing.T) {
	for pkg, imports := range listed(t, `{{join .Imports " "}} {{join .TestImports " "}} {{join .XTestImports " "}}`) {
		for _, imported := range imports {
			assert.False(t, strings.HasPrefix(pkg, "examples/") && strings.HasPrefix(imported, "./internal/"), "%s imports %s", pkg, imported)
		}
	}
}

func TestProgramsLinkOnlyTheFeaturesThatTheyUse(t *testing.T) {
	deps := listed(t, `{{join .Deps " "}}`)
	for pkg, unwanted := range map[string][]string{
		"lifecycle":          {"net/http", "github.com/google/pprof/profile"},
		"lifecycle/ctrace":   {"net/http"},
		"lifecycle/leakhttp": {"net/http/pprof", "expvar", "./lifecycle/ctrace"},
	} {
		for _, name := range unwanted {
			assert.NotContains(t, deps[pkg], name, pkg)
		}
	}
}
