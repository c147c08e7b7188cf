package vet

import (
	"go/ast"
	"slices"
)

// checkScope reports a root scope that is neither closed nor handed on. Any other
// scope has an owner already.
func (c *checker) checkScope(call *ast.CallExpr) {
	if !c.library(call).is("lifecycle", "NewScope") {
		return
	}
	d := c.dutyOf(call)
	if d == nil {
		return
	}
	// A scope that is closed on some path is not meant to be permanent.
	if slices.ContainsFunc(call.Args[1:], c.mayBePermanent) && (d.holder == nil || len(d.summary.releases) == 0) {
		return
	}
	if how := c.leak(d, releases); how != "" {
		release := d.name("scope") + ".Close()"
		c.report(call, c.deferFix(d, release), "the scope is neither closed nor handed on: it %s; defer %s", how, release)
	}
}

func (c *checker) mayBePermanent(option ast.Expr) bool {
	call, ok := c.definition(option).(*ast.CallExpr)
	return !ok || !c.library(call).is("lifecycle", "Limit", "OnThread", "Unordered")
}
