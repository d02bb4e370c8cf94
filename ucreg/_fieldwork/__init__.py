"""Decide whom to compare."""
