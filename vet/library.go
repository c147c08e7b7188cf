package vet

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"
)

const module = "github.com/tenure/tenure/"

// inLibrary reports whether an object is part of Tenure's API.
func inLibrary(object types.Object) bool {
	if object.Pkg() == nil || !object.Exported() {
		return false
	}
	path, ok := strings.CutPrefix(object.Pkg().Path(), module)
	top, _, _ := strings.Cut(path, "/")
	return ok && slices.Contains([]string{"lifecycle", "arena", "mmap", "shm", "sim"}, top) &&
		!strings.HasSuffix(path, "_test") && !strings.Contains(path, "/internal")
}

// libraryType returns the name of t if it is one of Tenure's types.
func libraryType(t types.Type) string {
	if named, ok := types.Unalias(t).(*types.Named); ok && inLibrary(named.Obj()) {
		return named.Obj().Name()
	}
	return ""
}

func isScope(t types.Type) bool { return t != nil && libraryType(pointee(t)) == "Scope" }

// An api names a function or method of Tenure. It is zero for any other.
type api struct{ pkg, receiver, name string }

// is reports whether a is one of the named methods of a type, or functions of a package.
func (a api) is(owner string, names ...string) bool {
	return (a.receiver == owner || a.receiver == "" && a.pkg == owner) && slices.Contains(names, a.name)
}

func (c *checker) callee(call *ast.CallExpr) *types.Func { return c.function(call.Fun) }

// function returns the function or method that e stands for, or nil.
func (c *checker) function(e ast.Expr) *types.Func {
	if fn, ok := typeutil.Callee(c.TypesInfo, &ast.CallExpr{Fun: c.definition(e)}).(*types.Func); ok {
		return fn.Origin()
	}
	return nil
}

func (c *checker) library(call *ast.CallExpr) api {
	fn := c.callee(call)
	if fn == nil || !inLibrary(fn) {
		return api{}
	}
	a := api{pkg: fn.Pkg().Name(), name: fn.Name()}
	if receiver := fn.Signature().Recv(); receiver != nil {
		a.receiver = libraryType(pointee(receiver.Type()))
		if a.receiver == "" {
			return api{}
		}
	}
	return a
}

// builtin returns the name of the built-in function, or that of package unsafe, that is called.
func (c *checker) builtin(call *ast.CallExpr) string {
	if b, ok := typeutil.Callee(c.TypesInfo, call).(*types.Builtin); ok {
		return b.Name()
	}
	return ""
}

// subject returns the place that a call acts on: its receiver, or else its first argument.
func (c *checker) subject(call *ast.CallExpr) place {
	if c.library(call).receiver == "" && len(call.Args) > 0 {
		return c.identity(call.Args[0])
	}
	return c.receiver(call, maxDepth)
}

// closes reports whether a ends the life of its receiver.
func (a api) closes() bool {
	return a.receiver != "" && slices.Contains([]string{"Close", "CloseInto", "Shutdown", "Discard"}, a.name)
}

// guards reports whether a holds off the close of its subject while it calls its last argument.
func (a api) guards() bool { return a.receiver != "" && a.name == "Use" || a.is("lifecycle", "Call") }

// runs reports whether a calls the functions that it is given before it returns.
func (a api) runs() bool {
	return a.guards() || a.is("Scope", "Run", "Build", "DoOnThread") || a.is("lifecycle", "Run")
}

// lendsMemory reports whether a returns memory that is valid only as long as its subject.
func (a api) lendsMemory() bool {
	return a.is("Array", "Data", "View") || a.is("Mapping", "Bytes") || a.is("mmap", "View") ||
		a.is("arena", "Slice", "AlignedSlice", "Alloc", "CString") || a.is("scoped", "CString", "Malloc")
}

// callback returns the function literal or declaration that e stands for, or nil.
func (c *checker) callback(e ast.Expr) ast.Node {
	e = c.definition(e)
	if is[*ast.FuncLit](e) {
		return e
	}
	if decl := c.functions[c.function(e)]; decl != nil {
		return decl
	}
	return nil
}
