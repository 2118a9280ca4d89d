"""Reads CI services and parses what they return. It needs no database and no Django."""

from ingest import old_names

old_names.install()
