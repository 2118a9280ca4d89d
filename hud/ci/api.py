"""Schemas that several features' API routes share."""

from ninja import Schema


class TestCounts(Schema):
    passed: int
    failed: int
    flaky: int
    skipped: int
