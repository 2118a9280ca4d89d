"""The plain dataclasses that parsers and sources return."""
