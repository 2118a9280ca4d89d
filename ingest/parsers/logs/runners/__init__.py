"""Readers for the test runners whose output has a structure that one-line rules cannot follow."""
