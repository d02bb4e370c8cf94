"""Summaries, plots and the saved-file format."""
