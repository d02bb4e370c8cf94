"""Recognise a file that was misread."""
