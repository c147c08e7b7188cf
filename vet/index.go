package vet

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// An index is the package's syntax, arranged so that no check has to walk it.
// It shows a C call as the user wrote it, without the code that cgo puts around it.
type index struct {
	parent      map[ast.Node]ast.Node
	around      map[ast.Node]*surroundings
	calls       []*ast.CallExpr
	expressions []ast.Expr
	cCalls      map[*ast.CallExpr]cCall
	functions   map[*types.Func]*ast.FuncDecl
	reads       map[place][]ast.Expr
	writes      map[place][]write
	declared    map[declaration]types.Object
}

type declaration struct {
	file *ast.File
	name string
}

// The surroundings of a node are the innermost constructs that hold it. They do
// not reach beyond its function.
type surroundings struct {
	file     *ast.File
	function ast.Node // It is nil at package level.
	loop     ast.Stmt
	branch   *ast.IfStmt
}

// A write gives a place a value. A declaration with no value is not one.
type write struct {
	target   ast.Expr
	value    ast.Expr // It is nil for a parameter and for a range variable.
	declares bool
}

func (c *checker) buildIndex() {
	c.index = index{
		parent:    map[ast.Node]ast.Node{},
		around:    map[ast.Node]*surroundings{},
		cCalls:    map[*ast.CallExpr]cCall{},
		functions: map[*types.Func]*ast.FuncDecl{},
		reads:     map[place][]ast.Expr{},
		writes:    map[place][]write{},
		declared:  map[declaration]types.Object{},
	}
	for _, file := range c.Files {
		c.add(file, nil, &surroundings{file: file})
	}
}

func (c *checker) add(n, parent ast.Node, around *surroundings) {
	c.parent[n], c.around[n] = parent, around
	if e, ok := n.(ast.Expr); ok {
		c.addExpression(e)
	}
	switch n := n.(type) {
	case *ast.FuncDecl:
		if fn, ok := c.TypesInfo.Defs[n.Name].(*types.Func); ok && n.Body != nil {
			c.functions[fn] = n
		}
		around = &surroundings{file: around.file, function: n}
	case *ast.FuncLit:
		around = &surroundings{file: around.file, function: n}
	case *ast.ForStmt, *ast.RangeStmt:
		around = &surroundings{around.file, around.function, n.(ast.Stmt), around.branch}
	case *ast.IfStmt:
		around = &surroundings{around.file, around.function, around.loop, n}
	case *ast.CallExpr:
		c.calls = append(c.calls, n)
		if call, ok := parseCCall(n); ok {
			c.cCalls[n] = call
			for _, arg := range call.args {
				c.add(arg, n, around)
			}
			return
		}
	}
	ast.Inspect(n, func(child ast.Node) bool {
		if child != n && child != nil {
			c.add(child, n, around)
		}
		return child == n
	})
}

func (c *checker) addExpression(e ast.Expr) {
	if selector, ok := c.parent[e].(*ast.SelectorExpr); ok && selector.Sel == e {
		return
	}
	w, written := write{target: e}, false
	if id, ok := e.(*ast.Ident); ok {
		if object := c.TypesInfo.Defs[id]; object != nil {
			w.declares = true
			c.declared[declaration{c.around[e].file, id.Name}] = object
		}
	}
	switch parent := c.parent[e].(type) {
	case *ast.AssignStmt:
		if i := position(parent.Lhs, e); i >= 0 {
			w.value, written = parent.Rhs[min(i, len(parent.Rhs)-1)], true
		}
	case *ast.ValueSpec:
		if i := position(parent.Names, e); i >= 0 && len(parent.Values) > 0 {
			w.value, written = parent.Values[min(i, len(parent.Values)-1)], true
		}
	case *ast.RangeStmt:
		written = e != parent.X
	case *ast.IncDecStmt:
		written = true
	case *ast.Field:
		signature, ok := c.parent[c.parent[parent]].(*ast.FuncType)
		written = w.declares && (!ok || signature.Results != c.parent[parent])
	}
	if !written && !w.declares {
		c.expressions = append(c.expressions, e)
	}
	switch e.(type) {
	case *ast.Ident, *ast.SelectorExpr, *ast.IndexExpr:
		switch p := c.spelled(e); {
		case p.root == nil:
		case written:
			c.writes[p] = append(c.writes[p], w)
		case !w.declares:
			c.reads[p] = append(c.reads[p], e)
		}
	}
}

func position[N ast.Node](list []N, n ast.Node) int {
	return slices.IndexFunc(list, func(other N) bool { return ast.Node(other) == n })
}

// target returns what the given result of e is assigned to, or nil.
func (c *checker) target(e ast.Expr, result int) ast.Expr {
	switch parent := c.parent[e].(type) {
	case *ast.AssignStmt:
		if i := position(parent.Rhs, e); i >= 0 && (result == 0 || len(parent.Rhs) < len(parent.Lhs)) {
			return parent.Lhs[i+result]
		}
	case *ast.ValueSpec:
		if i := position(parent.Values, e); i >= 0 && (result == 0 || len(parent.Values) < len(parent.Names)) {
			return parent.Names[i+result]
		}
	}
	return nil
}

// variable returns the variable that e names, or nil.
func (c *checker) variable(e ast.Expr) *types.Var {
	id, ok := ast.Unparen(e).(*ast.Ident)
	if !ok || id.Name == "_" {
		return nil
	}
	if v, ok := c.TypesInfo.ObjectOf(id).(*types.Var); ok && !v.IsField() {
		return v
	}
	return nil
}

// definition follows e through variables that are never changed, to the
// expression that gave them their value.
func (c *checker) definition(e ast.Expr) ast.Expr {
	for range maxDepth {
		writes := c.writes[place{root: c.variable(e)}]
		if len(writes) != 1 || !writes[0].declares || writes[0].value == nil {
			break
		}
		e = writes[0].value
	}
	return ast.Unparen(e)
}

// statement returns the innermost statement that holds n, or nil.
func (c *checker) statement(n ast.Node) ast.Stmt {
	for ; n != nil; n = c.parent[n] {
		if s, ok := n.(ast.Stmt); ok {
			return s
		}
	}
	return nil
}

// outerStatement is statement, but gives the if statement for one that is its init.
func (c *checker) outerStatement(n ast.Node) ast.Stmt {
	s := c.statement(n)
	if branch, ok := c.parent[s].(*ast.IfStmt); ok && branch.Init == s {
		return branch
	}
	return s
}

// siblings returns the list of statements that s is in, or nil.
func (c *checker) siblings(s ast.Stmt) []ast.Stmt {
	switch parent := c.parent[s].(type) {
	case *ast.BlockStmt:
		return parent.List
	case *ast.CaseClause:
		return parent.Body
	case *ast.CommClause:
		if parent.Comm != s {
			return parent.Body
		}
	}
	return nil
}

// callOf returns the call whose function is e, or nil.
func (c *checker) callOf(e ast.Node) *ast.CallExpr {
	switch parent := c.parent[e].(type) {
	case *ast.ParenExpr:
		return c.callOf(parent)
	case *ast.CallExpr:
		if parent.Fun == e {
			return parent
		}
	}
	return nil
}

func (c *checker) isDeferred(call *ast.CallExpr) bool { return is[*ast.DeferStmt](c.parent[call]) }

func (c *checker) isAddressed(e ast.Expr) bool {
	unary, ok := c.parent[e].(*ast.UnaryExpr)
	return ok && unary.Op == token.AND
}

func is[T any](v any) bool {
	_, ok := v.(T)
	return ok
}

func isBlank(e ast.Expr) bool {
	id, ok := e.(*ast.Ident)
	return ok && id.Name == "_"
}

func holds(n ast.Node, pos token.Pos) bool { return n != nil && n.Pos() <= pos && pos < n.End() }

func partsOf(function ast.Node) (*ast.FuncType, *ast.BlockStmt) {
	if decl, ok := function.(*ast.FuncDecl); ok {
		return decl.Type, decl.Body
	}
	literal := function.(*ast.FuncLit)
	return literal.Type, literal.Body
}

// isResult reports whether v is a named result of function.
func isResult(v *types.Var, function ast.Node) bool {
	signature, _ := partsOf(function)
	return signature.Results != nil && holds(signature.Results, v.Pos())
}

// parameter returns the variable of a function's ith parameter, or nil.
func (c *checker) parameter(function ast.Node, i int) *types.Var {
	signature, _ := partsOf(function)
	for _, field := range signature.Params.List {
		if i < len(field.Names) && !is[*ast.Ellipsis](field.Type) {
			return c.variable(field.Names[i])
		}
		i -= len(field.Names)
	}
	return nil
}
