package vet

import (
	"go/ast"
	"strconv"
	"strings"
	"unicode"
)

// A cCall is a call of a C function, as the user wrote it.
type cCall struct {
	name string
	args []ast.Expr
}

// parseCCall recognises what cgo makes of C.f(x). That is _Cfunc_f(x), or where
// pointers must be checked:
//
//	func() { _cgo0 := x; _cgoCheckPointer(_cgo0, nil); _Cfunc_f(_cgo0) }()
//
// A deferred call has the last two statements in a second literal, which the first returns.
func parseCCall(call *ast.CallExpr) (cCall, bool) {
	fun := ast.Unparen(call.Fun)
	if name := cName(fun); name != "" {
		return cCall{name, call.Args}, true
	}
	if inner, ok := fun.(*ast.CallExpr); ok {
		fun = inner.Fun
	}
	literal, ok := fun.(*ast.FuncLit)
	if !ok {
		return cCall{}, false
	}
	var parsed cCall
	for _, s := range literal.Body.List {
		name, value := temporary(s)
		if !strings.HasPrefix(name, "_cgo") {
			if len(parsed.args) == 0 {
				break
			}
			ast.Inspect(s, func(n ast.Node) bool {
				parsed.name += cName(n)
				return true
			})
			continue
		}
		// An argument such as &a[i] takes two temporaries, and the first holds the user's operand.
		if strings.TrimLeftFunc(name[1:], unicode.IsLetter) == strconv.Itoa(len(parsed.args)) {
			if address, ok := value.(*ast.UnaryExpr); ok && strings.HasPrefix(name, "_cgoIndex") {
				value = address.X
			}
			parsed.args = append(parsed.args, value)
		}
	}
	return parsed, parsed.name != ""
}

func cName(n ast.Node) string {
	if id, ok := n.(*ast.Ident); ok {
		for _, prefix := range []string{"_Cfunc_", "_C2func_"} {
			if name, ok := strings.CutPrefix(id.Name, prefix); ok {
				return strings.Replace(name, "_CMalloc", "malloc", 1)
			}
		}
	}
	return ""
}

// temporary returns the variable that s declares, and its value.
func temporary(s ast.Stmt) (name string, value ast.Expr) {
	switch s := s.(type) {
	case *ast.AssignStmt:
		if id, ok := s.Lhs[0].(*ast.Ident); ok {
			return id.Name, s.Rhs[0]
		}
	case *ast.DeclStmt:
		for _, spec := range s.Decl.(*ast.GenDecl).Specs {
			if spec, ok := spec.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
				return spec.Names[0].Name, spec.Values[0]
			}
		}
	}
	return "", nil
}

// arguments returns the arguments of a call of Go or of C.
func (c *checker) arguments(call *ast.CallExpr) []ast.Expr {
	if parsed, ok := c.cCalls[call]; ok {
		return parsed.args
	}
	return call.Args
}
