package vet

import (
	"fmt"
	"go/ast"
	"go/token"

	"golang.org/x/tools/go/analysis"
)

func (c *checker) line(pos token.Pos) int { return c.Fset.Position(pos).Line }

// report gives a finding at n, unless its line is excused. The fix may be nil.
func (c *checker) report(n ast.Node, f *fix, format string, args ...any) {
	pos := n.Pos()
	if written := c.written(n); written != nil {
		pos = written.Pos()
	}
	if c.source(n).excused[c.line(pos)] {
		return
	}
	diagnostic := analysis.Diagnostic{Pos: pos, Message: fmt.Sprintf(format, args...)}
	if f != nil && !f.failed {
		diagnostic.SuggestedFixes = []analysis.SuggestedFix{f.SuggestedFix}
	}
	c.Report(diagnostic)
}
