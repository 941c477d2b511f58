channels: [conda-forge]
dependencies: [python, pip, r-lidr, r-sf]
