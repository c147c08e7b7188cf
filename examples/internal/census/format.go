package census

import (
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Progress prints a line at each tenth of the way, and reports whether it did.
func Progress(w io.Writer, done, total int, what string) bool {
	tenth := func(n int) int64 { return int64(n) * 10 / int64(total) }
	due := tenth(done) != tenth(done-1)
	if due {
		fmt.Fprintf(w, "%s of %s %s\n", Number(done), Number(total), what)
	}
	return due
}

// Number spells a count with commas between the thousands.
func Number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", Number(n/1000), n%1000)
}

// Bytes spells a size, such as "512 B" or "7.6 MiB".
func Bytes(n int64) string {
	size, units := float64(n), []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for size >= 1024 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", size), ".0") + " " + units[0]
}
