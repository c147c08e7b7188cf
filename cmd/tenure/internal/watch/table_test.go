//go:build linux && !tenure_posix

package watch

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheTableFitsEveryWindow(t *testing.T) {
	wide := strings.Repeat("語", 60)
	h := historyOf(30, func(i int) map[string]int { return map[string]int{wide: i * 1e6, "pipe": 3} })
	for width := range 130 {
		for height := 1; height < 14; height++ {
			lines := table(target{command: wide}, h, width, height)
			require.LessOrEqual(t, len(lines), height)
			for _, line := range lines {
				require.LessOrEqual(t, len([]rune(line))+strings.Count(line, "語"), width, line)
			}
		}
	}
}

func TestAShortWindowKeepsTheRowThatGrows(t *testing.T) {
	h := historyOf(8, func(i int) map[string]int { return map[string]int{"pipe": i, "socket": 500} })
	lines := table(target{}, h, 79, 10)
	assert.Contains(t, lines[2], "descriptors (1 more not shown)")
	assert.Equal(t, "         7          +7  ▁▂▃▄▅▆▇█           pipe", lines[3])
}
