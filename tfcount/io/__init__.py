"""Opens, reads and writes files, at local paths and at URLs."""
