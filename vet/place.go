package vet

import (
	"go/ast"
	"go/token"
	"go/types"
)

// maxDepth bounds each chain of aliases or owners, which may be a cycle.
const maxDepth = 16

// A place is a variable, or a field or element reached from one. The zero place
// stands for an expression that is none of these.
type place struct {
	root  *types.Var
	path  string
	index *types.Var // A path may have one index that is a variable.
}

func (p place) then(path string) place {
	if p.root != nil {
		p.path += path
	}
	return p
}

// spelled returns the place that e names, with no regard to aliases.
func (c *checker) spelled(e ast.Expr) place { return c.locate(e, 0) }

// identity returns one place for all the names of a resource.
func (c *checker) identity(e ast.Expr) place { return c.locate(e, maxDepth) }

func (c *checker) locate(e ast.Expr, aliases int) place {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		p := place{root: c.variable(e)}
		if w := c.writes[p]; aliases > 0 && len(w) == 1 && w[0].declares && w[0].value != nil {
			if original := c.locate(w[0].value, aliases-1); c.isStable(original) {
				return original
			}
		}
		return p
	case *ast.StarExpr:
		return c.locate(e.X, aliases)
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			return c.locate(e.X, aliases)
		}
	case *ast.SelectorExpr:
		selection := c.TypesInfo.Selections[e]
		if selection == nil {
			return c.locate(e.Sel, aliases)
		}
		if selection.Kind() == types.FieldVal {
			return c.locate(e.X, aliases).then(fieldPath(selection.Recv(), selection.Index()))
		}
	case *ast.IndexExpr:
		p := c.locate(e.X, aliases)
		if value := c.TypesInfo.Types[e.Index].Value; value != nil {
			return p.then("[" + value.ExactString() + "]")
		}
		if v := c.variable(e.Index); v != nil && p.root != nil && p.index == nil {
			return place{p.root, p.path + "[]", v}
		}
	case *ast.CallExpr:
		switch fn := c.library(e); {
		case aliases == 0:
		case fn.name == "Handle" && fn.receiver != "":
			return c.receiver(e, aliases)
		case fn.is("Arena", "Scope"):
			return c.receiver(e, aliases).then(arenaScope)
		}
	}
	return place{}
}

const arenaScope = ".Scope()"

// receiver returns the place whose method is called, which may be an embedded field.
func (c *checker) receiver(call *ast.CallExpr, aliases int) place {
	selector, _ := c.definition(call.Fun).(*ast.SelectorExpr)
	selection := c.TypesInfo.Selections[selector]
	if selection == nil || selection.Kind() != types.MethodVal {
		return place{}
	}
	path := selection.Index()
	return c.locate(selector.X, aliases).then(fieldPath(selection.Recv(), path[:len(path)-1]))
}

func fieldPath(t types.Type, indices []int) (path string) {
	for _, i := range indices {
		if fields, ok := pointee(t).Underlying().(*types.Struct); ok {
			path += "." + fields.Field(i).Name()
			t = fields.Field(i).Type()
		}
	}
	return path
}

func pointee(t types.Type) types.Type {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		return pointer.Elem()
	}
	return t
}

// isStable reports whether p means the same thing wherever it is read. A field
// has a value before any write, so a single write already changes it.
func (c *checker) isStable(p place) bool {
	return p.root != nil && len(c.writes[place{root: p.root}]) <= 1 && len(c.writes[place{root: p.index}]) <= 1 &&
		(p.path == "" || len(c.writes[p]) == 0)
}

// prefixes returns the places whose change changes the meaning of p, and p itself.
func (p place) prefixes() []place {
	all := []place{p}
	if p.index != nil {
		all = append(all, place{root: p.index})
	}
	for i, r := range p.path {
		if r == '.' || r == '[' {
			all = append(all, place{root: p.root, path: p.path[:i]})
		}
	}
	return all
}
