"""Backup, pruning, metrics and the health check."""
