package vet

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// An escapeSearch follows the parameter of a function that is given to Use or Call.
type escapeSearch struct {
	*checker
	use      *ast.CallExpr
	function ast.Node
	seen     map[any]bool // It holds the variables and closures that have been followed.
	replaced map[*types.Var]bool
	lastWait token.Pos
}

// checkEscape reports a pointer or slice that outlives the Use that lent it.
func (c *checker) checkEscape(use *ast.CallExpr) {
	if !c.library(use).guards() || len(use.Args) == 0 {
		return
	}
	function := c.callback(use.Args[len(use.Args)-1])
	if function == nil || c.guards[function][0] != use {
		return
	}
	if c.habitsOf(function).detaches { // The value is then the function's own.
		return
	}
	// What depends on the value is closed before it, and so may keep it.
	if p := c.subject(use); p.root != nil && c.needed[p] {
		return
	}
	if v := c.parameter(function, 0); v != nil && isReference(v.Type()) {
		s := &escapeSearch{c, use, function, map[any]bool{}, map[*types.Var]bool{}, c.lastWait(function)}
		s.followVariable(v, false)
	}
}

// lastWait returns the last point at which a function may wait for another goroutine.
func (c *checker) lastWait(function ast.Node) (last token.Pos) {
	ast.Inspect(function, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.GoStmt:
			return false
		case *ast.UnaryExpr:
			if n.Op == token.ARROW {
				last = max(last, n.Pos())
			}
		case *ast.RangeStmt:
			if t := c.TypesInfo.TypeOf(n.X); t != nil && is[*types.Chan](t.Underlying()) {
				last = max(last, n.Pos())
			}
		case *ast.CallExpr:
			if fn := c.callee(n); fn != nil && fn.Name() == "Wait" {
				last = max(last, n.Pos())
				if c.isDeferred(n) {
					last = function.End()
				}
			}
		}
		return true
	})
	return last
}

func (s *escapeSearch) followVariable(v *types.Var, held bool) {
	if s.seen[v] || !held && s.isReplaced(v) {
		return
	}
	s.seen[v] = true
	for _, e := range s.reads[place{root: v}] {
		s.follow(carrier{e, held})
		for inner := s.around[e].function; !holds(inner, v.Pos()); inner = s.around[inner].function {
			if !s.seen[inner] {
				s.seen[inner] = true
				s.follow(carrier{inner.(ast.Expr), true})
			}
		}
	}
}

// isReplaced reports whether v is ever given a value that is no view, as in b = bytes.Clone(b).
func (s *escapeSearch) isReplaced(v *types.Var) bool {
	if _, known := s.replaced[v]; !known {
		s.replaced[v] = slices.ContainsFunc(s.writes[place{root: v}], func(w write) bool {
			return w.value != nil && !s.TypesInfo.Types[w.value].IsNil() && !s.isView(w.value, v)
		})
	}
	return s.replaced[v]
}

// isView reports whether e carries v, or a variable that has been followed.
func (s *escapeSearch) isView(e ast.Expr, v *types.Var) (found bool) {
	ast.Inspect(e, func(n ast.Node) bool {
		if id, ok := n.(*ast.Ident); ok && (s.variable(id) == v || s.seen[s.variable(id)]) {
			found = found || s.carry(carrier{expr: id}, true).expr == e
		}
		return !is[*ast.FuncLit](n)
	})
	return found
}

func (s *escapeSearch) follow(r carrier) {
	r = s.carry(r, true)
	isAwaited := s.lastWait > r.expr.Pos()
	switch parent := s.parent[r.expr].(type) {
	case *ast.AssignStmt, *ast.ValueSpec:
		s.followStore(r, s.target(r.expr, 0))
	case *ast.SendStmt:
		if parent.Value == r.expr && !isAwaited {
			s.escape(r, "a channel")
		}
	case *ast.ReturnStmt:
		if s.around[parent].function == s.function && !s.isMadeAPart(s.target(s.use, 0)) {
			s.escape(r, "the result")
		}
	case *ast.CallExpr:
		fn := s.callee(parent)
		if (is[*ast.GoStmt](s.parent[parent]) || fn != nil && fn.Name() == "Go" && is[*ast.FuncLit](r.expr)) && !isAwaited {
			s.escape(r, "a goroutine")
		}
	case *ast.SelectorExpr:
		if is[*ast.GoStmt](s.parent[s.callOf(parent)]) && !isAwaited {
			s.escape(r, "a goroutine")
		}
	}
}

func (s *escapeSearch) followStore(r carrier, target ast.Expr) {
	root := s.rootOf(target)
	isWhole := s.variable(target) != nil
	switch {
	case root == nil, s.isMadeAPart(target):
	case isResult(root, s.function):
		if (r.held || !isWhole || !s.isReplaced(root)) && !s.isMadeAPart(s.target(s.use, 0)) {
			s.escape(r, "the result")
		}
	case s.isReceiver(root) && !isWhole, !holds(s.function, root.Pos()):
		if !s.isCleared(target) {
			s.escape(r, types.ExprString(target))
		}
	default:
		s.followVariable(root, r.held || !isWhole)
	}
}

func (s *escapeSearch) isReceiver(v *types.Var) bool {
	method, ok := s.function.(*ast.FuncDecl)
	return ok && method.Recv != nil && holds(method.Recv, v.Pos())
}

// rootOf returns the variable through which an assignment stores, or nil.
func (c *checker) rootOf(target ast.Expr) *types.Var {
	switch e := ast.Unparen(target).(type) {
	case *ast.IndexExpr:
		return c.rootOf(e.X)
	case *ast.StarExpr:
		return c.rootOf(e.X)
	case *ast.SelectorExpr:
		if c.TypesInfo.Selections[e] != nil {
			return c.rootOf(e.X)
		}
	}
	return c.spelled(target).root
}

// isCleared reports whether the function goes on to give target a value that is no view.
func (s *escapeSearch) isCleared(target ast.Expr) bool {
	writes := s.writes[s.spelled(target)]
	i, _ := slices.BinarySearchFunc(writes, s.function.Pos(), func(w write, pos token.Pos) int { return int(w.target.Pos() - pos) })
	for _, w := range writes[i:min(i+maxDepth, len(writes))] {
		if !holds(s.function, w.target.Pos()) {
			break
		}
		call, isCall := w.value.(*ast.CallExpr)
		isCopy := isCall && s.callee(call) != nil
		isLater := w.target.Pos() > target.Pos() && holds(s.parent[s.statement(w.target)], target.Pos()) ||
			s.around[w.target].function != s.around[target].function
		if isLater && (isCopy || s.TypesInfo.Types[w.value].IsNil()) {
			return true
		}
	}
	return false
}

// isMadeAPart reports whether the variable target is given to lifecycle.Part, which guards it anew.
func (s *escapeSearch) isMadeAPart(target ast.Expr) bool {
	v := s.variable(target)
	if v == nil || holds(s.function, v.Pos()) {
		return false
	}
	reads := s.reads[place{root: v}]
	return slices.ContainsFunc(reads[:min(len(reads), ownVisits)], func(e ast.Expr) bool {
		call, ok := s.parent[s.carry(carrier{expr: e}, false).expr].(*ast.CallExpr)
		return ok && s.library(call).is("lifecycle", "Part")
	})
}

func (s *escapeSearch) escape(r carrier, through string) {
	if statement := s.statement(r.expr); !s.seen[statement] {
		s.seen[statement] = true
		s.report(r.expr, s.cloneFix(r), "memory that is valid only inside the %s on line %d escapes through %s; copy it, or hand out a lifecycle.Part",
			s.library(s.use).name, s.line(s.use.Lparen), through)
	}
}

// cloneFix copies a slice to the Go heap.
func (c *checker) cloneFix(r carrier) *fix {
	if t := c.TypesInfo.TypeOf(r.expr); r.held || t == nil || !is[*types.Slice](t.Underlying()) {
		return nil
	}
	f := c.newFix(r.expr, "Copy the slice")
	f.needImport("slices")
	f.surround(c.written(r.expr), "slices.Clone(", ")")
	return f
}
