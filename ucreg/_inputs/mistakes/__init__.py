"""Recognise input that may not mean what it says."""
