# The Python linter, which Debian 12 lacks (linux-64).
channels:
  - conda-forge
  - nodefaults
dependencies:
  - ruff=0.16.9=hbcb56a7_0
