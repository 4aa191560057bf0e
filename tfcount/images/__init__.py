"""Decodes and resizes photographs, and computes what needs no network: colours and EdgeBoxes."""
