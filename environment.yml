# The engine. `setup` and tools/dev.py install it; so does `conda env create`.
name: phytomass
channels: [conda-forge]
dependencies:
  - python >=3.11,<3.14
  - pip
  - pytorch-cpu >=2.6  # `setup` takes pytorch-gpu where there is an NVIDIA driver
  - python-pdal >=3.4
  - laspy >=2.6
  - lazrs-python
  - numpy >=2
  - numba >=0.61,<0.69  # models/kernels.py extends its cache: test each release before allowing it
  - scipy
  - rasterio >=1.4
  - shapely >=2.1
  - pyogrio >=0.10
  - libgdal-core >=3.9
  - pyarrow-core
  - pyproj
  - safetensors
  - filelock
  - charset-normalizer
  - pillow
  - matplotlib-base
  - sqlite >=3.46  # or a very old one may be chosen, which overwrites libsqlite's library
  - pip:
      - pykdtree  # on macOS take conda-forge's, as `setup` does: this brings a second OpenMP
      - embreex
      - laszip
