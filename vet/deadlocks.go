package vet

import (
	"go/ast"
	"slices"
)

// awaited returns the resource whose users a call waits for.
func (c *checker) awaited(call *ast.CallExpr) place {
	if fn := c.library(call); !fn.closes() && !fn.is("Arena", "Reset") || is[*ast.GoStmt](c.parent[call]) {
		return place{}
	}
	if p := c.ended(call); !c.moved[p] {
		return p
	}
	return place{}
}

// checkCloseInUse reports a Close that would wait for the Use that it is called from.
func (c *checker) checkCloseInUse(call *ast.CallExpr) {
	p := c.awaited(call)
	if p.root == nil {
		return
	}
	for function := c.around[call].function; function != nil; function = c.around[function].function {
		if len(c.writes[p]) > 1 && len(c.timeline(c.graph(function), p).writes) > 0 {
			return
		}
		uses := c.guards[function]
		for _, use := range uses[:min(len(uses), maxDepth)] {
			if slices.Contains(c.owners(c.subject(use)), p) {
				name := c.library(use).name
				c.report(call, nil, "%s waits for the %s on line %d, which waits for it; call it after %s has returned",
					c.library(call).name, name, c.line(use.Lparen), name)
				return
			}
		}
		// Go on outwards only if the literal runs before the function around it returns.
		caller, ok := c.parent[function].(*ast.CallExpr)
		if !ok || is[*ast.GoStmt](c.parent[caller]) || caller.Fun != function && !c.library(caller).runs() {
			return
		}
	}
}

// checkCloseInLoan reports a Close that would wait for a loan of the same function.
func (c *checker) checkCloseInLoan(borrow *ast.CallExpr) {
	if !c.library(borrow).is("Ref", "Borrow") {
		return
	}
	owners := c.owners(c.subject(borrow))
	d := c.dutyOf(borrow)
	if d == nil || d.holder == nil || !slices.ContainsFunc(owners, func(p place) bool { return c.closed[p] }) {
		return
	}
	type path struct{ errIsSet, returnIsDeferred bool }
	var found bool
	search(d.graph, d.step, path{errIsSet: d.err != nil}, func(s *step, p *path) []*step {
		isDefer := is[*ast.DeferStmt](s.node)
		switch effect := d.summary.steps[s]; {
		case found, s == d.step:
			return nil
		case effect == releases && isDefer:
			p.returnIsDeferred = true
		case effect >= releases:
			return nil
		}
		for _, call := range s.calls {
			// A Close that is deferred after the Return runs before it.
			runsFirst := !c.isDeferred(call) || p.returnIsDeferred && len(d.summary.releases) == 1
			if runsFirst && slices.Contains(owners, c.awaited(call)) {
				found = true
				c.report(call, nil, "%s waits for ever for the loan made on line %d; call %s.Return() first",
					c.library(call).name, c.line(borrow.Lparen), d.holder.Name())
			}
		}
		if slices.ContainsFunc(owners, func(owner place) bool { return c.changes(d.graph, s, owner) }) {
			return nil
		}
		return c.successors(d, s, &p.errIsSet)
	})
}
