//go:build go1.27

package main

import (
	"golang.org/x/tools/go/analysis"

	"github.com/tenure/tenure/vet"
)

type unusedFact struct{}

func (*unusedFact) AFact() {}

// No version of x/tools that builds with Go 1.25 can read the export data of Go 1.27.3.
// An analyser that declares a fact makes the driver load dependencies from source instead.
func init() {
	vet.Analyzer.Requires = append(vet.Analyzer.Requires, &analysis.Analyzer{
		Name:      "fromsource",
		Doc:       "load dependencies from source",
		FactTypes: []analysis.Fact{new(unusedFact)},
		Run:       func(*analysis.Pass) (any, error) { return nil, nil },
	})
}
