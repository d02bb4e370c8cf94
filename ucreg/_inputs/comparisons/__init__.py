"""Answers, rankings and outcomes, into pairs of rows."""
