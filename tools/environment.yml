# What development needs beside the engine.
channels: [conda-forge]
dependencies:
  - python 3.11.*
  - qgis 3.44.*
  - libopenblas  # qgis_process does not start without it
  - libzlib <1.3.2  # QGIS brings orc 2.2.2, whose own zlib 1.3.1 mixes with a later one and corrupts memory
  - distributed
  - pytest
  - pytest-xdist
  - hypothesis
  - ruff
  - mypy
  - bandit
  - setuptools >=77
