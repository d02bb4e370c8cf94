"""Checks of options, and the phrases that messages share."""
