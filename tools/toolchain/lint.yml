# The linters of Python and JavaScript, which Debian 12 lacks (linux-64).
channels:
  - conda-forge
  - nodefaults
dependencies:
  - biome=2.4.10=hb17b654_0
  - ruff=0.16.9=hbcb56a7_0
