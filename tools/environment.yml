# What development needs beside the engine.
channels: [conda-forge]
dependencies:
  - python 3.11.*
  - qgis 3.44.*
  - libopenblas  # qgis_process does not start without it
  - distributed
  - pytest
  - hypothesis
  - ruff
  - mypy
  - bandit
  - setuptools >=77
