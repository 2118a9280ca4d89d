"""Helpers that the tests of several features share. The benchmarks use them too."""
