//go:build linux && !tenure_posix

package watch

// runeCells never underestimates how many cells of a terminal r takes. No character before
// the Hangul letters is wide, and any later one may be, apart from those that the table draws with.
func runeCells(r rune) int {
	if r < 0x1100 || r == '…' || r >= bars[0] && r <= bars[len(bars)-1] {
		return 1
	}
	return 2
}

func cells(text string) (n int) {
	for _, r := range text {
		n += runeCells(r)
	}
	return n
}

// shorten fits text in width cells by cutting out its middle, since both ends of a path matter.
func shorten(text string, width int) string {
	if cells(text) <= width {
		return text
	} else if width < 1 {
		return ""
	}
	runes := []rune(text)
	head, tail, used := 0, len(runes), 1
	for ; used+runeCells(runes[head]) <= width/2+1; head++ {
		used += runeCells(runes[head])
	}
	for ; used+runeCells(runes[tail-1]) <= width; tail-- {
		used += runeCells(runes[tail-1])
	}
	return string(runes[:head]) + "…" + string(runes[tail:])
}
