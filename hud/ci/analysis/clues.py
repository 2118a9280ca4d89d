"""What a usage log suggests about a failure."""

from dataclasses import dataclass


@dataclass(frozen=True)
class UsageClue:
    """A period of a usage log that bears on a failure, with a sentence about it."""

    kind: str
    """`flat_line` or `full_vram`."""
    text: str
    start: float
    end: float
