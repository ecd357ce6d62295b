# The linters of Python, JavaScript and workflows, and Firefox's driver, which Debian 12 lacks (linux-64).
channels:
  - conda-forge
  - nodefaults
dependencies:
  - actionlint=1.7.12=h8bc977c_0
  - biome=2.4.10=hb17b654_0
  - geckodriver=0.37.1=hbf1d777_0
  - ruff=0.16.9=hbcb56a7_0
