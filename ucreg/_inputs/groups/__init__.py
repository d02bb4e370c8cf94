"""Groups of rows: their targets or means, their absorbed effects, and their levels."""
