"""Stage 1: the clusters, by a latent space and then by how ties form and last."""
