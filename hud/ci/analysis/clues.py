"""A stretch of a usage log that bears on a failure."""

from dataclasses import dataclass


@dataclass(frozen=True)
class UsageClue:
    kind: str
    """`flat_line` or `full_vram`."""
    text: str
    start: float
    end: float
