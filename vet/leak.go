package vet

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// A duty is a resource that the function which makes it must release or hand on.
type duty struct {
	call    *ast.CallExpr
	graph   *graph
	step    *step
	value   carrier
	holder  *types.Var // It is nil if the value is not put in a local variable.
	err     *types.Var
	fate    *fate
	summary *summary
}

// dutyOf returns the duty for the first result of call, or nil if that is plainly
// someone else's.
func (c *checker) dutyOf(call *ast.CallExpr) *duty {
	d := &duty{call: call, value: c.carry(carrier{expr: call}, false)}
	if d.graph, d.step = c.find(call); d.step == nil || d.value.held {
		return nil
	}
	if d.holder = c.variable(c.target(d.value.expr, 0)); d.holder == nil {
		return d
	}
	if !holds(d.graph.function, d.holder.Pos()) {
		return nil
	}
	d.err = c.variable(c.target(call, 1))
	d.fate = c.fateOf(d.holder, d.graph.function)
	d.summary = c.summarize(d.fate, d.graph)
	return d
}

// leak says how the resource is lost on some path, or returns "" if it never is.
// An effect below enough leaves the duty standing.
func (c *checker) leak(d *duty, enough effect) (how string) {
	if d.holder == nil {
		if c.effectOf(d.value) >= enough || d.step.exit == nil && !d.step.cyclic {
			return ""
		}
		return "is not kept in a variable"
	}
	sum := d.summary
	if sum.standing != 0 && sum.standing < d.step.order {
		return ""
	}
	writes := c.timeline(d.graph, place{root: d.holder}).writes
	search(d.graph, d.step, d.err != nil, func(s *step, errIsSet *bool) []*step {
		exit, isReturn := s.node.(*ast.ReturnStmt)
		switch {
		case how != "", sum.steps[s] >= enough, s.exit == nil && !s.cyclic && !writes[s]:
		case isReturn && sum.inResult && len(exit.Results) == 0:
		case isReturn:
			how = c.lostAt(exit)
		case s == d.step && len(d.fate.variables) == 1:
			how = "is lost when the loop goes round"
		case writes[s] && len(d.fate.variables) == 1 && len(c.timeline(d.graph, place{root: d.holder}).reads[s]) == 0:
			how = fmt.Sprintf("is overwritten on line %d", c.line(s.node.Pos()))
		case s.node != nil && s.exit != nil && !sum.inResult && sum.scope != nil && !within(sum.scope, s.node.Pos()):
			how = fmt.Sprintf("is lost when the block that ends on line %d is left", c.line(sum.scope.End()-1))
		case s.order > sum.last && s.exit != nil && !sum.inResult && !*errIsSet:
			how = c.lostAt(s.exit)
		default:
			return c.successors(d, s, errIsSet)
		}
		return nil
	})
	return how
}

// within is Scope.Contains, except that a closing brace is inside.
func within(scope *types.Scope, pos token.Pos) bool { return scope.Pos() <= pos && pos <= scope.End() }

func (c *checker) lostAt(exit *ast.ReturnStmt) string {
	if c.parent[exit] == nil {
		return fmt.Sprintf("is lost when the function ends on line %d", c.line(exit.Pos()))
	}
	return fmt.Sprintf("is lost at the return on line %d", c.line(exit.Pos()))
}

// successors returns the steps that can follow s, given that the resource was made.
// It clears errIsSet once the variable no longer holds the constructor's error.
func (c *checker) successors(d *duty, s *step, errIsSet *bool) []*step {
	if *errIsSet && c.timeline(d.graph, place{root: d.err}).writes[s] {
		*errIsSet = false
	}
	if s.test == nil {
		return s.next
	}
	var next []*step
	for i, truth := range []bool{true, false} {
		if c.canBe(truth, s.test, d, *errIsSet) {
			next = append(next, s.next[i])
		}
	}
	return next
}

// canBe reports whether a condition can have a value when the resource is not nil
// and its error is. A test of the error that is not understood can have neither.
func (c *checker) canBe(truth bool, e ast.Expr, d *duty, errIsSet bool) bool {
	isErr := func(e ast.Expr) bool { return errIsSet && c.variable(e) == d.err }
	if value := c.TypesInfo.Types[e].Value; value != nil {
		return (value.String() == "true") == truth
	}
	if id, ok := ast.Unparen(e).(*ast.Ident); ok {
		if comparison, ok := c.definition(id).(*ast.BinaryExpr); ok && comparison.Pos() > d.call.Pos() && len(terms(comparison)) == 1 {
			e = comparison
		}
	}
	switch e := ast.Unparen(e).(type) {
	case *ast.UnaryExpr:
		return e.Op != token.NOT || c.canBe(!truth, e.X, d, errIsSet)
	case *ast.CallExpr:
		if slices.ContainsFunc(e.Args, isErr) {
			fn := c.callee(e)
			return !truth && fn != nil && fn.Pkg() != nil && fn.Pkg().Path() == "errors"
		}
	case *ast.BinaryExpr:
		switch e.Op {
		case token.LAND, token.LOR:
			if truth == (e.Op == token.LAND) {
				return c.canBe(truth, e.X, d, errIsSet) && c.canBe(truth, e.Y, d, errIsSet)
			}
			return c.canBe(truth, e.X, d, errIsSet) || c.canBe(truth, e.Y, d, errIsSet)
		case token.EQL, token.NEQ:
			saysEqual := truth == (e.Op == token.EQL)
			for _, pair := range [][2]ast.Expr{{e.X, e.Y}, {e.Y, e.X}} {
				isNil := c.TypesInfo.Types[pair[1]].IsNil()
				if isErr(pair[0]) {
					return saysEqual == isNil
				}
				if isNil && d.fate.variables[c.variable(c.unconverted(pair[0]))] {
					return !saysEqual
				}
			}
		}
	}
	return true
}

func (c *checker) unconverted(e ast.Expr) ast.Expr {
	if call, ok := ast.Unparen(e).(*ast.CallExpr); ok && c.TypesInfo.Types[call.Fun].IsType() {
		return c.unconverted(call.Args[0])
	}
	return e
}

// name returns what to call the resource in a remedy.
func (d *duty) name(otherwise string) string {
	if d.holder == nil {
		return otherwise
	}
	return d.holder.Name()
}
