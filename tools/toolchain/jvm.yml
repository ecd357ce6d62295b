# The JVM that the lab is held against (linux-64).
channels:
  - conda-forge
  - nodefaults
dependencies:
  - openjdk=25.0.2=h1602c4f_26
