"""Samples, tables and their tails, into a distribution."""
