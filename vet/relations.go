package vet

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// The relations of a package say how its resources and conditions bear on each other.
type relations struct {
	// moved holds the resources that have left the scope that they were made in.
	moved map[place]bool
	// needed holds the resources that others are declared to depend on.
	needed map[place]bool
	// guards holds, for each function, the calls of Use and Call that run it.
	guards map[ast.Node][]*ast.CallExpr
	// deferredCloses holds the first deferred call that ends a resource, in each block.
	deferredCloses map[blockAndPlace]*ast.CallExpr
	// closed holds the resources that are closed, reset or returned somewhere.
	closed map[place]bool
	// tests counts the if statements that test each condition.
	tests map[condition]int
}

type blockAndPlace struct {
	block ast.Node
	place place
}

type condition struct {
	function ast.Node
	text     string
}

func (c *checker) findRelations() {
	c.relations = relations{
		moved:          map[place]bool{},
		needed:         map[place]bool{},
		guards:         map[ast.Node][]*ast.CallExpr{},
		deferredCloses: map[blockAndPlace]*ast.CallExpr{},
		closed:         map[place]bool{},
		tests:          map[condition]int{},
	}
	for _, call := range c.calls {
		switch fn := c.library(call); {
		case fn.is("Handle", "MoveTo", "Detach"):
			c.moved[c.subject(call)] = true
		case fn.is("lifecycle", "HandOver"), fn.is("lifecycle", "DependsOn"), fn.is("Handle", "AddDependency"):
			for _, arg := range call.Args {
				c.needed[c.identity(arg)] = true
			}
			if fn.name == "HandOver" {
				c.moved[c.subject(call)] = true
			}
		case fn.guards() && len(call.Args) > 0:
			if function := c.callback(call.Args[len(call.Args)-1]); function != nil {
				c.guards[function] = append(c.guards[function], call)
			}
		}
		if p := c.ended(call); p.root != nil {
			c.closed[p] = true
			if d := c.deferring(call); d != nil && c.deferredCloses[blockAndPlace{c.parent[d], p}] == nil {
				c.deferredCloses[blockAndPlace{c.parent[d], p}] = call
			}
		}
	}
	for _, e := range c.expressions {
		if branch, ok := c.parent[e].(*ast.IfStmt); ok {
			for _, term := range terms(branch.Cond) {
				c.tests[c.conditionOf(term)]++
			}
		}
	}
}

// ended returns the resource that a call closes, resets, rewinds or returns.
func (c *checker) ended(call *ast.CallExpr) place {
	fn := c.library(call)
	if !fn.closes() && !fn.is("Arena", "Reset", "Rewind") && !fn.is("Loan", "Return") {
		return place{}
	}
	p := c.subject(call)
	if maker := c.maker(p); maker != nil && c.library(maker).is("lifecycle", "Part") {
		return place{}
	}
	return p
}

// deferring returns the defer statement that is sure to run call, directly or
// through a function literal, or nil.
func (c *checker) deferring(call *ast.CallExpr) *ast.DeferStmt {
	if d, ok := c.parent[call].(*ast.DeferStmt); ok {
		return d
	}
	literal, ok := c.around[call].function.(*ast.FuncLit)
	if !ok {
		return nil
	}
	s := c.outerStatement(call)
	// An earlier return would make the call conditional, as in a rollback.
	if c.parent[s] != literal.Body || c.graph(literal).firstReturn < s.Pos() {
		return nil
	}
	d, _ := c.parent[c.callOf(literal)].(*ast.DeferStmt)
	return d
}

// maker returns the call that gave p its only value, or nil.
func (c *checker) maker(p place) *ast.CallExpr {
	writes := c.writes[p]
	if len(writes) != 1 {
		return nil
	}
	if writes[0].value != nil {
		call, _ := ast.Unparen(writes[0].value).(*ast.CallExpr)
		if call != nil && c.isMust(call) {
			call, _ = call.Args[0].(*ast.CallExpr)
		}
		return call
	}
	// The parameter of the function given to Run or Build is a child that they make.
	call, _ := c.parent[c.around[writes[0].target].function].(*ast.CallExpr)
	if call != nil && is[*ast.Field](c.parent[writes[0].target]) && (c.library(call).is("Scope", "Run", "Build") || c.library(call).is("lifecycle", "Run")) {
		return call
	}
	return nil
}

// owners returns p, followed by the resources whose close also closes p.
func (c *checker) owners(p place) []place {
	if p.root == nil {
		return nil
	}
	all := []place{p}
	add := func(owner place) {
		if owner.root != nil && len(c.writes[owner]) <= 1 && len(all) < maxDepth && !slices.Contains(all, owner) {
			all = append(all, owner)
		}
	}
	for i := 0; i < len(all); i++ {
		if path, ok := strings.CutSuffix(all[i].path, arenaScope); ok {
			add(place{all[i].root, path, all[i].index})
		}
		call := c.maker(all[i])
		if call == nil || c.moved[all[i]] {
			continue
		}
		fn := c.library(call)
		if fn.name == "" {
			continue
		}
		if fn.is("Scope", "Child", "Run", "Build") || fn.is("Pool", "Get") || fn.is("lifecycle", "Part") {
			add(c.subject(call))
		}
		for _, arg := range call.Args {
			if isScope(c.TypesInfo.TypeOf(arg)) {
				add(c.nearestScope(arg))
			} else if option, ok := c.definition(arg).(*ast.CallExpr); ok {
				if fn := c.library(option); fn.is("lifecycle", "DependsOn") || fn.is("shm", "In") {
					for _, dependency := range option.Args {
						add(c.identity(dependency))
					}
				}
			}
		}
	}
	return all
}

// nearestScope returns the scope e, or its parent if it is a child with no name.
func (c *checker) nearestScope(e ast.Expr) place {
	if call, ok := ast.Unparen(e).(*ast.CallExpr); ok && c.library(call).is("Scope", "Child") {
		return c.subject(call)
	}
	return c.identity(e)
}

// terms splits a condition at its logical operators.
func terms(e ast.Expr) []ast.Expr {
	switch e := ast.Unparen(e).(type) {
	case *ast.UnaryExpr:
		if e.Op == token.NOT {
			return terms(e.X)
		}
	case *ast.BinaryExpr:
		if e.Op == token.LAND || e.Op == token.LOR {
			return append(terms(e.X), terms(e.Y)...)
		}
	}
	return []ast.Expr{ast.Unparen(e)}
}

var opposites = strings.NewReplacer("!=", "==", ">=", "<", "<=", ">")

func (c *checker) conditionOf(term ast.Expr) condition {
	return condition{c.around[term].function, opposites.Replace(types.ExprString(term))}
}

// isCorrelated reports whether the way that a branch goes may follow from the way
// that an earlier one went: it tests a flag, or what another branch tests too.
// Not every path through such branches can be taken.
func (c *checker) isCorrelated(branch *ast.IfStmt) bool {
	return branch != nil && slices.ContainsFunc(terms(branch.Cond), func(term ast.Expr) bool {
		if comparison, ok := term.(*ast.BinaryExpr); ok && isError(c.TypesInfo.TypeOf(comparison.X)) {
			return false
		}
		writes := c.writes[place{root: c.variable(term)}]
		isFlag := len(writes) > 0 && !writes[len(writes)-1].declares
		return isFlag || !is[*ast.CallExpr](term) && c.tests[c.conditionOf(term)] > 1
	})
}

func isError(t types.Type) bool { return t == types.Universe.Lookup("error").Type() }
