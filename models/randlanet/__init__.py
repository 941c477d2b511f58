"""RandLA-Net (Hu et al. 2020) for leaf and wood."""
