"""Numerical methods that know nothing of our statistics."""
