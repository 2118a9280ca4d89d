"""Signing in, permissions and API tokens."""
