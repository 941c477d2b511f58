"""BioNet (Pan et al. 2022) for biomass."""
