package vet

import (
	"go/ast"
	"go/token"
	"slices"
	"strings"

	"golang.org/x/tools/go/cfg"
)

// A graph is the control flow of one function, a statement at a time.
type graph struct {
	function    ast.Node
	steps       map[ast.Node]*step
	firstReturn token.Pos
	budget      int               // See search.
	wrapped     map[ast.Stmt]bool // These loops have been considered by wrapFix.
	habits      *habits           // It is nil until habitsOf is asked.
}

// A step is a simple statement or a condition, or has no node where paths join.
type step struct {
	node       ast.Node
	test       ast.Expr // If it is set, next[0] follows when it is true, and next[1] when false.
	next, prev []*step
	calls      []*ast.CallExpr

	order  int             // No path leads to a step of lower order. It is zero if no path leads here.
	cyclic bool            // Some path leads from here back to here.
	exit   *ast.ReturnStmt // It is the nearest return, or nil if no path returns.
}

func (c *checker) graph(function ast.Node) *graph {
	if g := c.graphs[function]; g != nil {
		return g
	}
	_, body := partsOf(function)
	g := &graph{function: function, steps: map[ast.Node]*step{}, wrapped: map[ast.Stmt]bool{}, firstReturn: body.Rbrace}
	blocks := cfg.New(body, func(call *ast.CallExpr) bool { return !c.isFatal(call) }).Blocks
	heads := make([]step, len(blocks))
	var returns []*step
	for _, block := range blocks {
		if !block.Live {
			continue
		}
		last := &heads[block.Index]
		for _, n := range c.nodesOf(block) {
			s := &step{node: n}
			g.steps[n] = s
			ast.Inspect(n, func(n ast.Node) bool {
				if call, ok := n.(*ast.CallExpr); ok && c.parent[call] != nil {
					s.calls = append(s.calls, call)
				}
				return !is[*ast.FuncLit](n)
			})
			if exit, ok := n.(*ast.ReturnStmt); ok {
				s.exit, g.firstReturn = exit, min(g.firstReturn, exit.Pos())
				returns = append(returns, s)
				if c.around[exit] == nil { // Package cfg adds a return at the closing brace.
					c.around[exit] = c.around[body]
				}
			}
			link(last, s)
			last = s
		}
		for _, next := range block.Succs {
			link(last, &heads[next.Index])
		}
		if len(last.next) == 2 {
			last.test = c.testOf(last.node)
		}
	}
	g.budget = baseVisits + visitsPerStep*(len(g.steps)+len(heads))
	number(&heads[0])
	findExits(returns)
	c.graphs[function] = g
	return g
}

func link(from, to *step) { from.next, to.prev = append(from.next, to), append(to.prev, from) }

// nodesOf returns the nodes of a block. Package cfg puts a select's communications
// and a range's variables before the statement, but they take effect in its bodies.
func (c *checker) nodesOf(block *cfg.Block) (nodes []ast.Node) {
	switch block.Kind {
	case cfg.KindSelectCaseBody:
		nodes = append(nodes, block.Stmt.(*ast.CommClause).Comm)
	case cfg.KindRangeBody:
		loop := block.Stmt.(*ast.RangeStmt)
		nodes = slices.DeleteFunc([]ast.Node{loop.Key, loop.Value}, func(n ast.Node) bool { return n == nil })
	}
	for _, n := range block.Nodes {
		switch parent := c.parent[n].(type) {
		case *ast.CommClause:
			if n == parent.Comm {
				continue
			}
		case *ast.RangeStmt:
			if n != parent.X {
				continue
			}
		}
		nodes = append(nodes, n)
	}
	return nodes
}

func (c *checker) testOf(n ast.Node) ast.Expr {
	e, ok := n.(ast.Expr)
	if !ok {
		return nil
	}
	switch parent := c.parent[n].(type) {
	case *ast.IfStmt, *ast.ForStmt:
		return e
	case *ast.CaseClause:
		if s, ok := c.parent[c.parent[parent]].(*ast.SwitchStmt); ok && s.Tag != nil {
			return &ast.BinaryExpr{X: s.Tag, Op: token.EQL, Y: e}
		}
		return e
	}
	return nil
}

// number sets order and cyclic from the strongly connected components, which it
// finds by Kosaraju's algorithm.
func number(entry *step) {
	var finished []*step
	seen := map[*step]bool{}
	var forward func(*step)
	forward = func(s *step) {
		seen[s] = true
		for _, next := range s.next {
			if !seen[next] {
				forward(next)
			}
		}
		finished = append(finished, s)
	}
	forward(entry)

	var backward func(*step, int)
	backward = func(s *step, order int) {
		s.order = order
		for _, prev := range s.prev {
			if prev.order == 0 {
				backward(prev, order)
			}
			s.cyclic = s.cyclic || prev.order == order
		}
	}
	for i, s := range slices.Backward(finished) {
		if s.order == 0 {
			backward(s, len(finished)-i)
		}
	}
}

func findExits(queue []*step) {
	for ; len(queue) > 0; queue = queue[1:] {
		for _, prev := range queue[0].prev {
			if prev.exit == nil {
				prev.exit = queue[0].exit
				queue = append(queue, prev)
			}
		}
	}
}

// stepOf returns the step of g that holds n, or the function literal that n is in.
// It returns nil if n is unreachable, or is not in a step of g.
func (c *checker) stepOf(g *graph, n ast.Node) *step {
	for n != nil && c.around[n].function != g.function {
		n = c.around[n].function
	}
	for ; n != nil && n != g.function; n = c.parent[n] {
		if s := g.steps[n]; s != nil || is[ast.Stmt](n) {
			return s
		}
	}
	return nil
}

// find returns the graph of the function that n is in, and its step there. The step may be nil.
func (c *checker) find(n ast.Node) (*graph, *step) {
	if c.around[n].function == nil {
		return nil, nil
	}
	g := c.graph(c.around[n].function)
	return g, c.stepOf(g, n)
}

// isFatal reports whether a call never returns.
func (c *checker) isFatal(call *ast.CallExpr) bool {
	if name := c.cCalls[call].name; name == "exit" || name == "abort" || c.builtin(call) == "panic" {
		return true
	}
	fn := c.callee(call)
	if fn == nil || fn.Pkg() == nil {
		return false
	}
	if decl := c.functions[fn]; decl != nil {
		if _, known := c.fatal[decl]; !known {
			c.fatal[decl] = false // A recursive call is taken to return.
			c.fatal[decl] = cfg.New(decl.Body, func(call *ast.CallExpr) bool { return !c.isFatal(call) }).NoReturn()
		}
		return c.fatal[decl]
	}
	// Other loggers and test frameworks follow the standard library's names.
	name := fn.Name()
	return strings.HasPrefix(name, "Fatal") || strings.HasPrefix(name, "Panic") && fn.Signature().Variadic() ||
		name == "Exit" || name == "Goexit" || name == "FailNow" || fn.Pkg().Path() == "testing" && strings.HasPrefix(name, "Skip")
}
