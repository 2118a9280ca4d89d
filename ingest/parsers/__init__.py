"""Parsers that turn logs, reports, names and JSON into records."""
