- id: codejury
  name: CodeJury checks
  description: The built-in checks and .reviewrules on the staged change. No model is called.
  entry: codejury review --staged --mode checks --no-prove
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0

- id: codejury-system
  name: CodeJury checks
  description: The same, with the codejury that is already on PATH.
  entry: codejury review --staged --mode checks --no-prove
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
