// Package plain keeps the names, paths and command lines of users from steering a terminal.
package plain

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Text returns name as it is, or quoted if it would otherwise steer a terminal or forge a line.
func Text(name string) string {
	if !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.Quote(name)
	}
	return name
}
