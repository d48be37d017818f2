- id: ptcc-check
  name: ptcc check
  description: Report the errors and warnings of each changed contract.
  entry: ptcc check
  language: python
  files: (^|/)stage\.ya?ml$|\.ptc\.ya?ml$
  require_serial: true

# It always runs, since an included file or a pinned program can make the compiled files stale.
- id: ptcc-compile
  name: ptcc compile --check
  description: Fail if a contract's compiled files are stale. Give `args` as [FILE, -o, DIR].
  entry: ptcc compile --check
  language: python
  args: [stage.yaml]
  pass_filenames: false
  always_run: true
