module github.com/tenure/tenure/internal/tools/bench

go 1.25.0

require (
	github.com/edsrzf/mmap-go v1.2.0
	github.com/jackc/puddle/v2 v2.2.4
	github.com/tenure/tenure v0.0.0
	go.uber.org/goleak v1.3.0
	go.uber.org/multierr v1.11.0
	golang.org/x/sys v0.47.0
	modernc.org/memory v1.11.0
)

require (
	github.com/google/pprof v0.0.0-20250208200701-d0013a598941 // indirect
	golang.org/x/sync v0.1.0 // indirect
)

replace github.com/tenure/tenure => ../../..
