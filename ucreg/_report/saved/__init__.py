"""The saved-file format: one JSON object, described in the manual."""
