"""Checks of options, the rule for doubtful input, and phrases that messages share."""
