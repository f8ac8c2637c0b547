version: "2"
linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  exclusions:
    presets:
      - std-error-handling
    rules:
      # cgo rewrites each call that passes a pointer into code with "0 == 0" in it.
      - path: internal/binding/
        text: dupSubExpr
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
