module github.com/tenure/tenure

go 1.25.0

require (
	github.com/google/pprof v0.0.0-20250208200701-d0013a598941
	go.uber.org/multierr v1.11.0
	golang.org/x/sys v0.47.0
)

require (
	github.com/davecgh/go-spew v1.1.1 // indirect
	github.com/pmezard/go-difflib v1.0.0 // indirect
	github.com/stretchr/testify v1.11.1
	gopkg.in/yaml.v3 v3.0.1 // indirect
)
