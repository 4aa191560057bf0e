"""Whole models, their parts, and the folder that stores one."""
