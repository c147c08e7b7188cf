// Command tenurevet reports mistakes in the use of Tenure, and C memory that is
// never freed. Run it through go vet, or alone:
//
//	go vet -vettool="$(command -v tenurevet)" ./...
//	tenurevet -fix ./...
package main

import (
	"golang.org/x/tools/go/analysis/singlechecker"

	"github.com/tenure/tenure/vet"
)

func main() { singlechecker.Main(vet.Analyzer) }
