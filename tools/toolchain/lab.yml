# What the committed captures are made with, by name, version and build (linux-64).
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gcc=14.4.0=hc6a0c74_7
  - gcc_impl_linux-64=14.4.0=h4b2a866_7
  - meson=1.12.0=pyhcf101f3_0
  - ninja=1.13.2=h171cf75_1
  - pkg-config=0.29.2=h1114479_1013
  - jansson=2.15.0=h280c20c_0
  - libuuid=2.42.4=hcfc3c73_0
  - yaml=0.2.5=h280c20c_3
  - check=0.15.2=hd590300_1
  - python=3.12.15=h5f976f7_2_cpython
