package vet

import (
	"go/ast"
	"go/types"
	"slices"
)

// An effect is what one mention of a resource does to the duty to release it.
type effect int

const (
	borrows  effect = iota // The duty stays.
	mayKeep                // A C function gets it, and nothing shows whether that keeps it.
	releases               // The duty is done.
	handsOn                // The duty passes to someone else, or the resource goes out of sight.
)

// A fate is all that a function does with the resource in a variable, and in the
// local variables that it is copied to.
type fate struct {
	variables map[*types.Var]bool
	mentions  []mention
	done      bool // It is false while the mentions are being gathered.
	summary   *summary
}

type mention struct {
	expr   ast.Expr
	effect effect
}

func (c *checker) fateOf(v *types.Var, function ast.Node) *fate {
	if f := c.fates[v]; f != nil {
		return f
	}
	f := &fate{variables: map[*types.Var]bool{v: true}}
	c.fates[v] = f
	for queue := []*types.Var{v}; len(queue) > 0; queue = queue[1:] {
		for _, e := range c.reads[place{root: queue[0]}] {
			r := c.carry(carrier{expr: e}, false)
			alias := c.variable(c.target(r.expr, 0))
			switch {
			case r.held || alias == nil || !holds(function, alias.Pos()) || c.around[e].function != function:
				f.mentions = append(f.mentions, mention{e, c.effectIn(function, r)})
			case f.variables[alias]:
			case c.fates[alias] != nil:
				// To follow a variable for each resource that reaches it would take quadratic time.
				f.mentions = append(f.mentions, mention{e, handsOn})
			default:
				f.variables[alias], c.fates[alias] = true, f
				queue = append(queue, alias)
			}
		}
	}
	f.done = true
	return f
}

// effectIn is effectOf, but knows that a closure which outlives function takes the resource along.
func (c *checker) effectIn(function ast.Node, r carrier) effect {
	for inner := c.around[r.expr].function; inner != function && inner != nil; inner = c.around[inner].function {
		literal, ok := inner.(*ast.FuncLit)
		if !ok {
			break
		}
		v := c.variable(c.target(literal, 0))
		isOnlyCalled := v != nil && holds(function, v.Pos()) && !isResult(v, function) && len(c.reads[place{root: v}]) < maxDepth &&
			!slices.ContainsFunc(c.reads[place{root: v}], func(e ast.Expr) bool { return c.callOf(e) == nil })
		if !isOnlyCalled && !is[*ast.CallExpr](c.parent[literal]) {
			return handsOn
		}
	}
	return c.effectOf(r)
}

func (c *checker) effectOf(r carrier) effect {
	if r.held {
		return handsOn
	}
	switch parent := c.parent[r.expr].(type) {
	case *ast.ExprStmt, *ast.BinaryExpr, *ast.StarExpr, *ast.IndexExpr, *ast.RangeStmt, *ast.SwitchStmt, *ast.CaseClause:
		if index, ok := parent.(*ast.IndexExpr); !ok || index.X == r.expr {
			return borrows
		}
	case *ast.AssignStmt, *ast.ValueSpec:
		if isBlank(c.target(r.expr, 0)) {
			return borrows
		}
	case *ast.SelectorExpr:
		return c.effectOfSelector(parent)
	case *ast.CallExpr:
		return c.effectOfCall(parent, position(c.arguments(parent), r.expr))
	}
	return handsOn
}

func (c *checker) effectOfSelector(selector *ast.SelectorExpr) effect {
	if selection := c.TypesInfo.Selections[selector]; selection != nil && selection.Kind() == types.FieldVal {
		return borrows
	}
	call := c.callOf(selector)
	if call == nil {
		return handsOn
	}
	switch fn := c.library(call); {
	case fn.closes() || fn.is("Loan", "Return"):
		return releases
	case fn.name == "Handle":
		if user, ok := c.parent[call].(*ast.CallExpr); ok && c.library(user).is("lifecycle", "DependsOn") {
			return borrows
		}
	case fn.name != "":
		return borrows
	}
	return handsOn
}

// effectOfCall says what a call does with its ith argument.
func (c *checker) effectOfCall(call *ast.CallExpr, i int) effect {
	if _, ok := c.cCalls[call]; ok {
		return c.effectOfCCall(call, i)
	}
	if name := c.builtin(call); name != "" && name != "panic" {
		return borrows
	}
	if to := c.TypesInfo.Types[call.Fun]; to.IsType() && to.Type == types.Typ[types.String] {
		return borrows
	}
	fn := c.callee(call)
	if fn == nil || fn.Pkg() == nil || i < 0 {
		return handsOn
	}
	if selector, ok := c.definition(call.Fun).(*ast.SelectorExpr); ok {
		if selection := c.TypesInfo.Selections[selector]; selection != nil && selection.Kind() == types.MethodExpr {
			return handsOn
		}
	}
	switch parameters := fn.Signature().Params(); {
	case slices.Contains([]string{"fmt", "log", "testing"}, fn.Pkg().Path()), c.library(call).is("lifecycle", "AssertEmpty"):
		return borrows
	case inLibrary(fn):
		if i < parameters.Len() && isScope(parameters.At(i).Type()) {
			return borrows
		}
	case c.functions[fn] != nil:
		return c.effectOfParameter(c.functions[fn], i)
	}
	return handsOn
}

// effectOfParameter looks into a function of this package. One that ignores its
// parameter is a stub for another platform or a later day, and shows nothing.
func (c *checker) effectOfParameter(function *ast.FuncDecl, i int) effect {
	v := c.parameter(function, i)
	if v == nil {
		return handsOn
	}
	f := c.fateOf(v, function)
	if !f.done || len(f.mentions) == 0 {
		return handsOn
	}
	if s := c.summarize(f, c.graph(function)); s.most > borrows || s.inResult {
		return handsOn
	}
	return borrows
}

// A summary arranges a fate by the steps of its function.
type summary struct {
	most     effect
	steps    map[*step]effect
	releases []ast.Expr
	last     int  // It is the highest order among the steps.
	standing int  // From this order on, a closure or a pointer may release whatever the variable holds.
	inResult bool // One of the variables is a named result.
	scope    *types.Scope
}

func (c *checker) summarize(f *fate, g *graph) *summary {
	if f.summary != nil {
		return f.summary
	}
	s := &summary{steps: map[*step]effect{}}
	for v := range f.variables {
		s.inResult = s.inResult || isResult(v, g.function)
		if s.scope == nil || v.Parent() != nil && v.Parent().End() > s.scope.End() {
			s.scope = v.Parent()
		}
	}
	mark := func(n ast.Node, e effect) *step {
		at := c.stepOf(g, n)
		if at != nil {
			s.steps[at], s.last = max(s.steps[at], e), max(s.last, at.order)
		}
		return at
	}
	for _, m := range f.mentions {
		s.most = max(s.most, m.effect)
		at := mark(m.expr, m.effect)
		if at == nil || m.effect < releases {
			continue
		}
		if m.effect == releases {
			s.releases = append(s.releases, m.expr)
		}
		if c.around[m.expr].function != g.function || c.isAddressed(m.expr) || c.defersLoan(at, m.expr) {
			if s.standing == 0 || at.order < s.standing {
				s.standing = at.order
			}
		} else if branch := c.around[m.expr].branch; c.isCorrelated(branch) && !leavesAtOnce(branch) {
			mark(branch.Cond, handsOn)
		}
	}
	f.summary = s
	return s
}

// defersLoan reports whether s defers a call on the loan e, which takes its address.
func (c *checker) defersLoan(s *step, e ast.Expr) bool {
	return is[*ast.DeferStmt](s.node) && libraryType(c.TypesInfo.TypeOf(e)) == "Loan"
}

// leavesAtOnce reports whether a branch is a plain early return.
func leavesAtOnce(branch *ast.IfStmt) bool {
	list := branch.Body.List
	return branch.Else == nil && len(list) > 0 && is[*ast.ReturnStmt](list[len(list)-1])
}
