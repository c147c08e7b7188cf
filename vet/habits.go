package vet

import "go/ast"

// habits are what a function does anywhere in it, its literals included.
type habits struct {
	startsGoroutine bool // No fix may then release anything sooner, or at all.
	closesAtOnce    bool // It has a Close that is not deferred.
	detaches        bool
}

func (c *checker) habitsOf(function ast.Node) *habits {
	g := c.graph(function)
	if g.habits != nil {
		return g.habits
	}
	h := new(habits)
	ast.Inspect(function, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.GoStmt:
			h.startsGoroutine = true
		case *ast.CallExpr:
			fn := c.callee(n)
			h.startsGoroutine = h.startsGoroutine || fn != nil && (fn.Name() == "Go" || fn.Name() == "AfterFunc")
			h.closesAtOnce = h.closesAtOnce || c.library(n).closes() && !c.isDeferred(n)
			h.detaches = h.detaches || c.library(n).name == "Detach"
		}
		return true
	})
	g.habits = h
	return h
}
