# The usual torch wheel for Linux is a CUDA build of several GB, so the CPU build comes from conda.
# postBuild installs this checkout and the rest.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch-cpu=2.9
  - pip
