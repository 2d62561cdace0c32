"""The test gate: find a project's suites, run them, and tell regressions from noise."""
