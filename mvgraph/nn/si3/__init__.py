"""SI³'s network, mixture and equations on Gaussians."""
