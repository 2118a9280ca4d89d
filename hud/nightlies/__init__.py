"""Scheduled workflows, and the Docker images that jobs build."""
