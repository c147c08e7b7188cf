module github.com/tenure/tenure

go 1.25.0

require (
	go.uber.org/multierr v1.11.0
	golang.org/x/sys v0.47.0
)

require github.com/stretchr/testify v1.11.1 // indirect
