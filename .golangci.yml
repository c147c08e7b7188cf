version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, durationcheck, errorlint, misspell, nolintlint, unconvert, usetesting, wastedassign]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    usetesting:
      context-background: false
  exclusions:
    rules:
      # Where a test cares about the error, it asks for it.
      - path: _test\.go
        source: defer .*\.Close\(\)
        linters: [errcheck]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
