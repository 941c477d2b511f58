# The engine. `setup` and tools/dev.py install it; so does `conda env create`.
# Generated from pyproject.toml by `python3 tools/dev.py docs`.
name: phytomass
channels: [conda-forge]
dependencies:
  - python >=3.11,<3.14
  - pip
  - python-pdal >=3.4
  - libgdal-core >=3.9
  - sqlite >=3.46
  - charset-normalizer
  - filelock
  - geopandas-base >=1
  - laspy >=2.6
  - lazrs-python >=0.6
  - matplotlib-base
  - numba >=0.61
  - numpy >=2
  - pillow
  - pyarrow-core
  - pyogrio >=0.10
  - pyproj
  - rasterio >=1.4
  - safetensors
  - scipy
  - shapely >=2.1
  - pytorch-cpu >=2.6
  - pip:
      - embreex
      - laszip
