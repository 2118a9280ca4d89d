"""Schemas that several features' API routes share."""

from ninja import Schema


# No docstring, since it would become a description in openapi.json.
class TestCounts(Schema):
    passed: int
    failed: int
    flaky: int
    skipped: int
