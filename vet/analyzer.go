// Package vet provides an analyser for code that uses Tenure or cgo. The file
// docs/analyser.md lists what it finds and what it misses.
package vet

import (
	"go/ast"
	"go/types"

	"golang.org/x/tools/go/analysis"
)

// Analyzer finds scopes, loans and C memory that are never released, and memory
// that is reached after its release. Where it is in doubt, it says nothing.
var Analyzer = &analysis.Analyzer{
	Name: "tenurevet",
	Doc: `find mistakes in the lifetimes of native resources

It reports a scope that is neither closed nor handed on; a deferred Close in a
loop; a loan that is not returned, or is copied; a pointer or slice that escapes
its Use; a view of memory that outlives its owner; a Close inside its own Use or
loan; and C memory that is neither freed nor handed on.

To excuse a line, put "//tenurevet:ignore reason" at its end or above it.`,
	Run: run,
}

// A checker holds what is known about one package. All but the index is worked
// out on demand, and only once.
type checker struct {
	*analysis.Pass
	index
	relations

	graphs     map[ast.Node]*graph
	timelines  map[timelineKey]*timeline
	fatal      map[*ast.FuncDecl]bool
	fates      map[*types.Var]*fate
	sources    map[*ast.File]*source
	cFunctions map[string]cFunction
}

func run(pass *analysis.Pass) (any, error) {
	if !usesTenureOrC(pass.TypesInfo) {
		return nil, nil
	}
	c := &checker{
		Pass:      pass,
		graphs:    map[ast.Node]*graph{},
		timelines: map[timelineKey]*timeline{},
		fatal:     map[*ast.FuncDecl]bool{},
		fates:     map[*types.Var]*fate{},
		sources:   map[*ast.File]*source{},
	}
	c.buildIndex()
	c.findRelations()
	for _, call := range c.calls {
		c.checkScope(call)
		c.checkLoan(call)
		c.checkCMemory(call)
		c.checkDeferInLoop(call)
		c.checkEscape(call)
		c.checkCloseInUse(call)
		c.checkCloseInLoan(call)
	}
	for _, e := range c.expressions {
		c.checkLoanCopy(e)
		c.checkStaleView(e)
	}
	return nil, nil
}

// usesTenureOrC looks at names and not at imports, since a package can reach
// Tenure's types through the fields and results of another.
func usesTenureOrC(info *types.Info) bool {
	for id, object := range info.Uses {
		if inLibrary(object) || cName(id) != "" {
			return true
		}
	}
	return false
}
