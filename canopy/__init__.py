"""Plot traits, biomass models and their calibration."""
