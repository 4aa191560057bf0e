"""Reads tables of rows from CSV, TSV, JSON, JSON Lines and xlsx files."""
