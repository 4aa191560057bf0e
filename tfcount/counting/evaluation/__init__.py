"""Scores counters on records, and anybody's counts against references."""
