"""Pools and hosts, and comparisons between two sets of runs."""
