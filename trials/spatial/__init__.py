"""The spatial model of a field trial, which tells the genotypes from the field that they grew in."""
