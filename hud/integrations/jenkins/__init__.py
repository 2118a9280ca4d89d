"""Reads builds from a Jenkins server."""
