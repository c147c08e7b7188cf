package vet

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

// A carrier is an expression that refers to some memory.
type carrier struct {
	expr ast.Expr
	held bool // The reference is one part of its value, as in a struct or a closure.
}

// carry returns the largest expression around r that still refers to its memory.
// With fields set, it takes the native pointers that are stored in the memory to lead into it too.
func (c *checker) carry(r carrier, fields bool) carrier {
	for {
		var next ast.Expr
		switch parent := c.parent[r.expr].(type) {
		case *ast.ParenExpr:
			next = parent
		case *ast.TypeAssertExpr:
			if parent.Type != nil {
				next = parent
			}
		case *ast.SliceExpr:
			// Nothing can be reached through a slice of no capacity.
			if capacity := c.TypesInfo.Types[parent.Max].Value; parent.X == r.expr && (capacity == nil || capacity.String() != "0") {
				next = parent
			}
		case *ast.CompositeLit, *ast.KeyValueExpr:
			next, r.held = parent.(ast.Expr), true
		case *ast.UnaryExpr:
			if is[*ast.CompositeLit](r.expr) {
				next = parent
			}
		case *ast.IndexExpr, *ast.StarExpr, *ast.SelectorExpr:
			if !r.held {
				next = c.interior(r.expr, fields)
			}
		case *ast.CallExpr:
			if carries, held := c.passesThrough(parent, r); carries {
				next, r.held = parent, held
			}
		}
		if next == nil {
			return r
		}
		r.expr = next
	}
}

func (c *checker) passesThrough(call *ast.CallExpr, r carrier) (carries, held bool) {
	i := position(call.Args, r.expr)
	if i < 0 {
		return false, false
	}
	if to := c.TypesInfo.Types[call.Fun]; to.IsType() {
		return isReference(c.TypesInfo.TypeOf(r.expr)) && (isReference(to.Type) || types.IsInterface(to.Type)), r.held
	}
	switch name := c.builtin(call); {
	case c.isMust(call):
		return true, r.held
	case name == "append" && (i == 0 || call.Ellipsis.IsValid()):
		return r.held, true
	case name == "append":
		return true, true
	default:
		return i == 0 && slices.Contains([]string{"Add", "Slice", "SliceData", "String"}, name), r.held
	}
}

// isMust reports whether call is of the form must(f()), which gives the first result of f.
func (c *checker) isMust(call *ast.CallExpr) bool {
	fn := c.callee(call)
	if fn == nil || len(call.Args) != 1 || !strings.EqualFold(fn.Name(), "must") {
		return false
	}
	results, ok := c.TypesInfo.TypeOf(call.Args[0]).(*types.Tuple)
	return ok && types.Identical(results.At(0).Type(), c.TypesInfo.TypeOf(call))
}

// interior returns the expression around e that points into what e points to, such
// as &e[i].x or e.array[:], or nil.
func (c *checker) interior(e ast.Expr, fields bool) ast.Expr {
	inner := e
	for inner == e || !isReference(c.TypesInfo.TypeOf(inner)) {
		switch parent := c.parent[inner].(type) {
		case *ast.ParenExpr, *ast.StarExpr:
			inner = parent.(ast.Expr)
		case *ast.IndexExpr:
			if parent.X != inner || is[*types.Map](c.TypesInfo.TypeOf(inner).Underlying()) {
				return nil
			}
			inner = parent
		case *ast.SelectorExpr:
			if selection := c.TypesInfo.Selections[parent]; selection == nil || selection.Kind() != types.FieldVal {
				return nil
			}
			inner = parent
		case *ast.SliceExpr:
			if is[*types.Array](c.TypesInfo.TypeOf(inner).Underlying()) {
				return parent
			}
			return nil
		default:
			if c.isAddressed(inner) {
				return parent.(ast.Expr)
			}
			return nil
		}
	}
	switch {
	case c.isAddressed(inner):
		return c.parent[inner].(ast.Expr)
	case fields && isNative(c.TypesInfo.TypeOf(inner)):
		return inner
	}
	return nil
}

// isReference reports whether t is a pointer or a slice.
func isReference(t types.Type) bool {
	return t != nil && (is[*types.Pointer](t.Underlying()) || is[*types.Slice](t.Underlying()) || t.Underlying() == types.Typ[types.UnsafePointer])
}

// isNative reports whether a reference leads to numbers or to a type of C.
func isNative(t types.Type) bool {
	container, ok := t.Underlying().(interface{ Elem() types.Type })
	if !ok {
		return true
	}
	if named, ok := types.Unalias(container.Elem()).(*types.Named); ok && strings.HasPrefix(named.Obj().Name(), "_Ctype_") {
		return true
	}
	basic, ok := container.Elem().Underlying().(*types.Basic)
	return ok && basic.Info()&types.IsNumeric != 0
}
