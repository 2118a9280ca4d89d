"""Draining a host, burning it in and returning it."""
