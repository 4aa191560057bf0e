"""The HTML page that compares counters."""
