"""The checked study, as frozen arrays."""
