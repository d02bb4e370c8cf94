"""Statistics of the target and gaps between domains, each table from one latent fit."""
