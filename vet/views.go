package vet

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

// A viewSearch follows memory that is valid only until one of its owners ends.
type viewSearch struct {
	*checker
	origin   ast.Expr
	what     string
	owners   []place
	seen     map[viewVisit]bool
	reported bool
}

type viewVisit struct {
	expr  ast.Expr
	ended bool
}

// checkStaleView reports a view of memory that is used after its owner has ended,
// or is returned past a defer that ends it.
func (c *checker) checkStaleView(e ast.Expr) {
	s := viewSearch{checker: c, origin: e}
	switch e := e.(type) {
	case *ast.CallExpr:
		if fn := c.library(e); fn.lendsMemory() {
			s.what, s.owners = fn.name, c.owners(c.subject(e))
		}
	case *ast.SelectorExpr:
		if e.Sel.Name == "Value" && libraryType(c.TypesInfo.TypeOf(e.X)) == "Loan" && isReference(c.TypesInfo.TypeOf(e)) {
			s.what, s.owners = "the loan", c.owners(c.identity(e.X))
		}
	}
	if slices.ContainsFunc(s.owners, func(p place) bool { return c.closed[p] || c.runOf(p) != nil }) {
		s.seen = map[viewVisit]bool{}
		s.follow(carrier{expr: e}, nil)
	}
}

// runOf returns the call of Run that makes the scope p, and closes it on return, or nil.
func (c *checker) runOf(p place) *ast.CallExpr {
	if call := c.maker(p); call != nil && c.library(call).name == "Run" {
		return call
	}
	return nil
}

// follow judges one mention of the view. The call end has taken its memory back, unless it is nil.
func (s *viewSearch) follow(r carrier, end *ast.CallExpr) {
	visit := viewVisit{r.expr, end != nil}
	if s.reported || s.seen[visit] {
		return
	}
	s.seen[visit] = true
	r = s.carry(r, false)
	g, at := s.find(r.expr)
	if at == nil || !g.affords(len(s.seen)) {
		return
	}
	target := s.target(r.expr, 0)
	switch {
	case is[*ast.ReturnStmt](s.parent[r.expr]) && end == nil:
		s.checkReturn(at, r.expr, s.endIn(at), func() *fix { return s.cloneFix(r) })
	case target != nil:
		if p := s.spelled(target); p.root != nil && !is[*ast.StarExpr](target) {
			s.followPlace(g, at, p, r.held, end)
			s.followPastRun(g, at, p, r.held)
		}
	case end != nil && s.touches(r):
		s.reported = true
		s.report(r.expr, nil, "the memory from %s on line %d is used after the %s on line %d; use or copy it before that",
			s.what, s.line(s.origin.Pos()), s.library(end).name, s.line(end.Lparen))
	}
}

// touches reports whether a mention may reach the memory, and not only its address or length.
func (s *viewSearch) touches(r carrier) bool {
	switch parent := s.parent[r.expr].(type) {
	case *ast.BinaryExpr:
		return false
	case *ast.RangeStmt:
		return !r.held && parent.Value != nil
	case *ast.ReturnStmt:
		return true
	case *ast.CallExpr:
		if parent.Fun == r.expr {
			return true
		}
		if s.printsAddress(parent) {
			return false
		}
		if to := s.TypesInfo.Types[parent.Fun]; to.IsType() && to.Type == types.Typ[types.Uintptr] {
			return false
		}
		if name := s.builtin(parent); name == "len" || name == "cap" {
			return false
		}
	}
	return !r.held
}

func (c *checker) printsAddress(call *ast.CallExpr) bool {
	return slices.ContainsFunc(c.arguments(call), func(arg ast.Expr) bool {
		format := c.TypesInfo.Types[arg].Value
		return format != nil && strings.Contains(format.ExactString(), "%p")
	})
}

// followPlace follows the view from the step that stores it in p, until p is given another value.
func (s *viewSearch) followPlace(g *graph, from *step, p place, held bool, end *ast.CallExpr) {
	line, whole := s.timeline(g, p), s.timeline(g, place{root: p.root})
	if line.hidden && end == nil {
		return
	}
	isResult := p.path == "" && isResult(p.root, g.function)
	search(g, from, end, func(at *step, end **ast.CallExpr) []*step {
		if s.reported || at.order > whole.lastRead && !isResult {
			return nil
		}
		for _, e := range line.reads[at] {
			switch literal := s.around[e].function; {
			case *end != nil || literal == g.function:
				s.follow(carrier{e, held}, *end)
			case len(s.writes[p]) == 1 && s.around[literal].function == g.function && s.touches(s.carry(carrier{e, held}, false)):
				s.follow(carrier{literal.(ast.Expr), true}, nil)
			}
		}
		for _, e := range whole.reads[at] {
			if r := s.carry(carrier{e, true}, false); p.path != "" && is[*ast.ReturnStmt](s.parent[r.expr]) {
				s.follow(r, *end)
			}
		}
		if exit, ok := at.node.(*ast.ReturnStmt); ok && isResult && len(exit.Results) == 0 {
			s.checkReturn(at, at.node, *end, func() *fix { return nil })
		}
		if s.changes(g, at, p) || p.path != "" && s.mayRefill(g, at, p) {
			return nil
		}
		if *end == nil {
			if slices.ContainsFunc(s.owners, func(owner place) bool { return s.changes(g, at, owner) }) {
				return nil
			}
			*end = s.endIn(at)
		} else if branch, ok := s.parent[at.node].(*ast.IfStmt); ok && s.around[*end].branch != nil && s.isCorrelated(branch) {
			return nil
		}
		return at.next
	})
}

// followPastRun follows a view that a function given to Run leaves in a variable outside it.
func (s *viewSearch) followPastRun(g *graph, at *step, p place, held bool) {
	for _, owner := range s.owners {
		run := s.runOf(owner)
		if run == nil || s.parent[g.function] != run || holds(run, p.root.Pos()) || len(s.timeline(g, p).writes) > 1 {
			continue
		}
		if outer, from := s.find(run); from != nil && at.exit != nil {
			s.followPlace(outer, from, p, held, run)
		}
	}
}

// mayRefill reports whether a step passes on the value that p is a field of, or calls its method.
func (s *viewSearch) mayRefill(g *graph, at *step, p place) bool {
	return slices.ContainsFunc(s.timeline(g, place{root: p.root}).reads[at], func(e ast.Expr) bool {
		selector, ok := s.parent[e].(*ast.SelectorExpr)
		return !ok && !is[*ast.IndexExpr](s.parent[e]) || ok && s.callOf(selector) != nil && s.library(s.callOf(selector)).name == ""
	})
}

// endIn returns the call of a step that takes the memory back there and then, or nil.
func (s *viewSearch) endIn(at *step) *ast.CallExpr {
	for _, call := range at.calls {
		if !s.isDeferred(call) && !is[*ast.GoStmt](s.parent[call]) && s.takesBack(call) {
			return call
		}
	}
	return nil
}

func (s *viewSearch) takesBack(call *ast.CallExpr) bool {
	i := slices.Index(s.owners, s.ended(call))
	if i < 0 || s.library(call).name != "Rewind" {
		return i >= 0
	}
	// Only what the arena itself has handed out since the mark is taken back.
	mark, ok := s.definition(call.Args[0]).(*ast.CallExpr)
	return i == 0 && ok && s.library(mark).is("Arena", "Mark") && mark.Pos() < s.origin.Pos()
}

// checkReturn reports n, which returns the view at a step, if the memory is gone by then or a
// deferred call takes it. The call end has taken it back, unless it is nil.
func (s *viewSearch) checkReturn(at *step, n ast.Node, end *ast.CallExpr, makeFix func() *fix) {
	manner := ""
	if end == nil {
		manner, end = "deferred ", s.deferredEnd(at.node)
	}
	if end != nil {
		s.reported = true
		s.report(n, makeFix(), "the memory from %s on line %d is returned past the %s%s on line %d; return a copy",
			s.what, s.line(s.origin.Pos()), manner, s.library(end).name, s.line(end.Lparen))
	}
}

// deferredEnd returns the deferred call that takes the memory back when exit returns, or nil.
func (s *viewSearch) deferredEnd(exit ast.Node) *ast.CallExpr {
	if s.mayReplaceResult(exit) {
		return nil
	}
	stable := slices.DeleteFunc(slices.Clone(s.owners), func(p place) bool { return len(s.writes[p]) > 1 })
	if call := s.deferredClose(exit, stable); call != nil && s.takesBack(call) {
		return call
	}
	return nil
}

// mayReplaceResult reports whether a function literal, which may be deferred, assigns
// to a named result that could hold the view.
func (s *viewSearch) mayReplaceResult(exit ast.Node) bool {
	function := s.around[exit].function
	signature, _ := partsOf(function)
	return signature.Results != nil && slices.ContainsFunc(signature.Results.List, func(result *ast.Field) bool {
		return isReference(s.TypesInfo.TypeOf(result.Type)) && slices.ContainsFunc(result.Names, func(name *ast.Ident) bool {
			return s.timeline(s.graph(function), s.spelled(name)).hidden
		})
	})
}

// deferredClose returns a call that ends one of the places, and that is deferred on every path to n.
func (c *checker) deferredClose(n ast.Node, places []place) *ast.CallExpr {
	function := c.around[n].function
	for block, depth := n, 0; block != function && depth < ownVisits; block, depth = c.parent[block], depth+1 {
		for _, p := range places {
			if call := c.deferredCloses[blockAndPlace{block, p}]; call != nil && call.Pos() < n.Pos() {
				return call
			}
		}
	}
	return nil
}
